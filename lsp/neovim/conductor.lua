-- For Neovim 0.11 or later. Save this as ~/.config/nvim/lsp/conductor.lua, and add to init.lua:
--   vim.lsp.enable("conductor")
return {
  cmd = { "conductor", "lsp" },
  -- Workflows, prompt files, lock files and conductor.toml. The server ignores what no workflow uses.
  filetypes = { "yaml", "markdown", "jinja", "text", "json", "toml" },
  root_markers = { "conductor.toml", ".git" },
}
