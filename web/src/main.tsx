import { render } from "preact";
import { Api, type View } from "./api";
import { useLoaded, usePlace } from "./hooks";
import { Alert, applyTheme, Boundary } from "./parts/Frame";
import { RunPage } from "./run/RunPage";
import { RunList } from "./RunList";
import { WorkflowPage } from "./WorkflowPage";

function App() {
  const { value, error } = useLoaded(() => new Api().get<{ view: View }>("page"), "");
  const place = usePlace();
  if (!value) return <Alert text={error} />;
  switch (value.view) {
    case "workflow":
      return <WorkflowPage place={place} />;
    case "runs":
      return place.run ? <RunPage key={place.run} view="runs" place={place} /> : <RunList />;
    default:
      return <RunPage view={value.view} place={place} />;
  }
}

applyTheme();
render(
  <Boundary>
    <App />
  </Boundary>,
  document.body.appendChild(Object.assign(document.createElement("div"), { className: "app" })),
);
