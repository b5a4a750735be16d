import { render } from "preact";
import "uplot/dist/uPlot.min.css";
import { App } from "./app/App";
import "./styles/base.css";
import "./styles/controls.css";
import "./styles/editor.css";
import "./styles/pages.css";
import "./styles/explore.css";

render(<App />, document.body);
