import { useContext } from "preact/hooks";
import type { Api } from "../api";
import { useLoaded } from "../hooks";
import { Alert, Modal } from "../parts/Frame";
import { Markdown, OpenFile } from "../parts/Markdown";
import { Source } from "../parts/Source";

/** A file that a text links to. The server decides whether it belongs to the run. */
export function FileViewer({ api, path, onClose }: { api: Api; path: string; onClose: () => void }) {
  const { value, error } = useLoaded(() => api.get<{ content: string }>(`files/${encodeURIComponent(path)}`), path);
  const open = useContext(OpenFile);
  const openBeside = (link: string) => open?.(link.startsWith("/") ? link : path.replace(/[^/]*$/, "") + link);
  return (
    <Modal title={path} onClose={onClose}>
      <Alert text={error} />
      <OpenFile.Provider value={openBeside}>
        {value &&
          (/\.(md|markdown)$/i.test(path) ? (
            <Markdown reflow text={value.content} />
          ) : (
            <Source isYaml={/\.ya?ml$/i.test(path)} text={value.content} />
          ))}
      </OpenFile.Provider>
    </Modal>
  );
}
