// Drafts an OpenAPI tool from one sample call.

import { call } from "../api.js";
import { address, fill, h } from "../dom.js";
import { field, form, jsonArea, select, submitButton, textArea, textInput } from "../parts/controls.js";
import { attempt, notice, problemNotices } from "../parts/notices.js";
import { refreshAgent } from "../state.js";

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE"];
const PAUSE_BEFORE_REVIEW_MS = 300;

export function newToolPage(onSaved) {
  const sample = { url: "", method: "GET", input: null, output: null, description: "" };
  let name = "";
  let timer;
  let reviews = 0;

  const [draftButton, saveButton] = [submitButton("Draft schema", "model"), submitButton("Save tool", "check")];
  const [failure, verdict] = [h("div"), h(".stack.tight")];
  const schema = textArea("", reviewSoon, { className: "code tall", dir: "ltr", spellcheck: false });
  const editor = form(".card.stack", save, field("OpenAPI document", schema), verdict, h(".row", saveButton));
  editor.hidden = true;

  function draft() {
    attempt(draftButton, failure, async () => {
      schema.value = (await call("draft_schema", { name, sample })).text;
      editor.hidden = false;
      await review();
      editor.scrollIntoView();
    });
  }

  function reviewSoon() {
    clearTimeout(timer);
    if (!editor.hidden) timer = setTimeout(review, PAUSE_BEFORE_REVIEW_MS);
  }

  async function review() {
    const own = ++reviews;
    const failed = (error) => ({ problems: [{ severity: "error", message: error.message }] });
    const { problems } = await call("review_schema", { text: schema.value, sample }).catch(failed);
    if (own !== reviews) return;
    saveButton.disabled = problems.some((problem) => problem.severity === "error");
    const fits = !saveButton.disabled && notice("success", "The document loads, and the samples fit it.");
    fill(verdict, problemNotices(problems), fits);
  }

  function save() {
    clearTimeout(timer);
    attempt(saveButton, verdict, async () => {
      await call("save_tool", { name, text: schema.value, sample });
      await refreshAgent();
      onSaved();
      location.hash = address("tools", "test", name.trim());
    });
  }

  const set = (key) => (value) => {
    sample[key] = value;
    reviewSoon();
  };
  const url = textInput("", set("url"), {
    required: true,
    dir: "ltr",
    placeholder: "https://api.example.com/orders/7",
  });
  const questions = form(
    ".card.stack",
    draft,
    h(
      ".fields",
      field(
        "Tool name",
        textInput(name, (value) => (name = value), { required: true }),
      ),
      field("Description", textInput("", set("description"), { placeholder: "What the call is for" })),
    ),
    h(".fields.request", field("Method", select(METHODS, sample.method, set("method"))), field("URL", url)),
    h(
      ".fields",
      field("Sample input", jsonArea(null, set("input"), { rows: 4 }), "JSON: the parameters, or the body."),
      field("Sample output", jsonArea(null, set("output"), { rows: 4 }), "JSON: what the API answers."),
    ),
    h(".row", draftButton),
    failure,
  );
  const about = "Describe one call, and the model drafts its OpenAPI document. The URL is not called.";
  return h(".page.stack", h("div", h("h2", "New tool"), h("p.muted", about)), questions, editor);
}
