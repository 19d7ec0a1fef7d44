// Line icons, each one path on a 24 by 24 grid.

import { svg } from "../dom.js";

const PATHS = {
  chat: "M5 5h14a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-8l-4 4v-4H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2z",
  map: "M3 9h6v6H3zM15 3h6v6h-6zM15 15h6v6h-6zM9 12h3M15 6h-3v12h3",
  example: "M6 3h9l4 4v14H6zM9.5 12h6M9.5 16h6M14 3v5h5",
  tool: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  webhook: "M13 3L5 13.5h6L10 21l9-11h-6z",
  playbook: "M5 19V5a2 2 0 0 1 2-2h12v14H7a2 2 0 0 0 0 4h12M9 8h6",
  flow: "M7 3v18M7 15c0-5 10-2 10-8M14 9l3-3 3 3",
  model: "M12 3l2.2 6.8L21 12l-6.8 2.2L12 21l-2.2-6.8L3 12l6.8-2.2z",
  user: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM5 20c1-5.5 13-5.5 14 0",
  check: "M4.5 12.5l5 5L19.5 7",
  cross: "M6 6l12 12M18 6L6 18",
  dash: "M6 12h12",
  warning: "M12 4l9.5 16h-19zM12 10v4M12 17v.1",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 11v5M12 8v.1",
  plus: "M12 5v14M5 12h14",
  up: "M12 19V5M6 11l6-6 6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  right: "M5 12h14M13 6l6 6-6 6",
  play: "M7 5l12 7-12 7z",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  restart: "M4 5v5h5M4.5 10A8 8 0 1 1 5 16",
  flag: "M6 21V4h12l-3 4.5 3 4.5H6",
};

export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
