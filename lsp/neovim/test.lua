-- Drives the server from Neovim's own client, with the set-up that users copy:
--   nvim --headless --clean -l test.lua BINARY PROJECT
-- PROJECT is a copy of tests/lsp/project.
local binary, project = arg[1], arg[2]
local timeout_ms = 60000

---@param what string
---@param condition fun(): boolean
local function await(what, condition)
  assert(vim.wait(timeout_ms, condition, 10), "gave up waiting for " .. what)
  io.stdout:write("ok: " .. what .. "\n")
end

--- Replaces the first `old` in the buffer, and leaves the cursor after `new`.
---@param old string
---@param new string
local function replace(old, new)
  for row, line in ipairs(vim.api.nvim_buf_get_lines(0, 0, -1, true)) do
    local first, last = line:find(old, 1, true)
    if first then
      vim.api.nvim_buf_set_text(0, row - 1, first - 1, row - 1, last, { new })
      return vim.api.nvim_win_set_cursor(0, { row, first - 1 + #new })
    end
  end
  error("the buffer has no " .. old)
end

---@param file string
---@param text string
---@return boolean
local function holds(file, text)
  local buffer = vim.fn.bufnr(project .. "/" .. file)
  return buffer > 0 and table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), "\n"):find(text, 1, true) ~= nil
end

local config = dofile(vim.fs.dirname(arg[0]) .. "/conductor.lua")
config.cmd[1] = binary
vim.lsp.config("conductor", config)
vim.lsp.enable("conductor")
vim.o.virtualedit = "onemore"
vim.o.swapfile = false
vim.cmd("filetype on")
vim.cmd.edit(project .. "/workflow.yaml")
await("the server attaches", function()
  return #vim.lsp.get_clients({ bufnr = 0 }) == 1
end)
local client, buffer = vim.lsp.get_clients({ bufnr = 0 })[1], vim.api.nvim_get_current_buf()

replace("to: publish}", "to: pubilsh}")
await("a diagnostic on the misspelt step", function()
  local found = vim.diagnostic.get(0)[1]
  return found ~= nil
    and found.code == "unknown-target"
    and vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1] == "pubilsh"
end)
replace("pubilsh", "publish")
await("the diagnostic goes", function()
  return #vim.diagnostic.get(0) == 0
end)

replace('publish.output.url }}"', "review.output.ver")
local place = vim.lsp.util.make_position_params(0, client.offset_encoding)
local items = assert(client:request_sync("textDocument/completion", place, timeout_ms, buffer)).result
local verdict = vim.iter(items):find(function(item)
  return item.label == "verdict"
end)
vim.lsp.util.apply_text_edits({ assert(verdict).textEdit }, buffer, client.offset_encoding)
await("completion in an unfinished line", function()
  return holds("workflow.yaml", "😀 {{ review.output.verdict")
end)
replace("review.output.verdict", 'review.output.verdict }}"')

vim.fn.search([[name: \zsreview]])
vim.lsp.buf.rename("critic")
await("a rename that reaches an included prompt", function()
  return holds("workflow.yaml", "critic_output.score")
    and not holds("workflow.yaml", "review")
    and holds("prompts/parts/notes.md", "😀 {% if critic is defined %}Mind this: {{ critic.output.notes }}")
end)
