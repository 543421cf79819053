import { byId, chart, compact, fill, make, number, table } from "./elements.js";

const POLL_MS = 2000;
const MOST_POINTS = 1800;
const MOST_BITS = 16; // of surprise, which gets the strongest colour
const ROLES = { files: "Teacher of files", warehouse: "Teacher", store: "Checkpoint service", reader: "Decoder" };
const running = [];

async function call(path, body) {
  const secret = sessionStorage.getItem("secret");
  const headers = { "Content-Type": "application/json", ...(secret && { Authorization: `Bearer ${secret}` }) };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: body && JSON.stringify(body) });
  byId("login").hidden = response.status !== 401;
  byId("main").hidden = response.status === 401;
  if (!response.ok) throw Object.assign(new Error((await response.json()).error.message), { status: response.status });
  return response;
}

function showState(state, faults) {
  fill("state", state);
  byId("state").classList.toggle("bad", faults.length > 0);
  fill("faults", ...faults.map((fault) => make("li", "", fault)));
}

function showTrainer(trainer) {
  const shown = (value, format) => (value === undefined ? "–" : format(value));
  const percent = (share) => `${number(100 * share, share < 0.1 ? 1 : 0)}%`;
  const pace = trainer.tokens_per_second ? `, ${compact(trainer.tokens_per_second)} a second` : "";
  fill("summary", `${number(trainer.tokens_seen)} tokens learnt${pace}`, trainer.reason && ` · ${trainer.reason}`);
  fill("held-out", shown(trainer.held_out_perplexity, (value) => number(value, 1)));
  fill("perplexity", shown(trainer.perplexity, (value) => number(value, 1)));
  fill("agreement", shown(trainer.agreement, percent));
  fill("fullness", shown(trainer.fullness, percent));
  fill("size", `of her cells, in ${compact(trainer.size / 2 ** 20)} MiB`);

  // Perplexities of different texts cannot share a line.
  const curve = trainer.held_out.filter((each) => each.tokens === trainer.held_out.at(-1).tokens);
  const points = curve.map((each) => [Number(each.tokens_seen), each.perplexity]);
  chart("curve", points, compact, "Nothing yet. It needs --held-out or a live teacher, and a checkpoint.");
  if (trainer.perplexity) running.push([Date.now(), trainer.perplexity]);
  running.splice(0, running.length - MOST_POINTS);
  chart("running", running, (time) => new Date(time).toLocaleTimeString(), "She has learnt nothing since the trainer started.");

  const { prompt = "", completion = "" } = trainer.sample ?? {};
  fill("sample", prompt, completion ? make("span", "hers", completion) : make("span", "quiet", "Nothing yet."));
  const programs = trainer.programs.toSorted((one, other) => other.worth - one.worth);
  const rows = programs.map(({ program, worth }) => {
    const bar = make("span", "bar");
    bar.style.setProperty("--share", worth > 0 ? worth / programs[0].worth : 0);
    return [program, bar, number(worth, 3)];
  });
  table("programs", rows, "None yet.");
  const peers = trainer.peers.filter(({ role }) => role in ROLES).map(({ role, name }) => [ROLES[role], name]);
  table("peers", peers.toSorted(), "None is connected.");
}

function showCheckpoints(checkpoints) {
  const rows = checkpoints.map((each) => [
    new Date(each.time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" }),
    `${number(each.tokens_seen)} tokens`,
    make("span", "", ...["best", "pinned", "left"].filter((mark) => each[mark]).map((mark) => make("span", "pill", mark))),
    each.held_out_perplexity ? number(each.held_out_perplexity, 1) : "",
  ]);
  table("checkpoints", rows, "None yet.");
}

async function refresh() {
  try {
    const { trainer, teacher, checkpoint, kept } = await (await call("v1/status")).json();
    const faults = Object.entries({ Trainer: trainer, Teacher: teacher, Checkpoints: checkpoint }).flatMap(([name, status]) =>
      (status.error ? [status.error] : Object.values(status.faults)).map((fault) => `${name}: ${fault}`),
    );
    showState(trainer.state ?? "no trainer", faults);
    if (!trainer.error) showTrainer(trainer);
    fill("latest", teacher.latest_text || make("span", "quiet", "Nothing has been fed, or written by a live teacher."));
    fill("record", teacher.latest_text ? `record ${teacher.latest_record}` : "");
    showCheckpoints(kept.checkpoints ?? []);
    byId("main").classList.remove("stale");
  } catch (error) {
    const refused = sessionStorage.getItem("secret") ? ["That is not the secret."] : [];
    if (error.status === 401) showState("locked", refused);
    else showState("offline", [`The gateway does not answer: ${error.message}`]);
    byId("main").classList.add("stale");
  }
}

function showToken(text, bits, className) {
  const token = make("span", className, text);
  token.title = `${number(bits, 1)} bits`;
  token.style.setProperty("--surprise", Math.min(bits / MOST_BITS, 1));
  byId("result").append(token);
}

async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", piece; !(piece = await reader.read()).done; ) {
    const lines = (rest + piece.value).split("\n\n");
    rest = lines.pop();
    yield* lines.filter((line) => line !== "data: [DONE]").map((line) => JSON.parse(line.slice("data: ".length)));
  }
}

async function tryHer(completing) {
  const text = byId("prompt").value, buttons = [byId("complete"), byId("score")];
  for (const button of buttons) button.disabled = true;
  try {
    const scored = await (await call("v1/score", { text, probe: true, by_token: true })).json();
    const tokens = scored.by_token.slice(0, -1); // the last is the end of the text
    const bits = tokens.reduce((sum, token) => sum + token.bits, 0) / tokens.length;
    fill("result");
    for (const token of tokens) showToken(token.text, token.bits, "");
    fill("verdict", text && `Your text surprises her by ${number(bits, 1)} bits a token.`, completing ? " Her words are bold." : "");
    if (!completing) return;
    const request = { prompt: text, max_tokens: 64, temperature: byId("temperature").valueAsNumber, logprobs: 0, stream: true };
    for await (const event of events(await call("v1/completions", request))) {
      if (event.error) throw new Error(event.error.message);
      const { tokens: words, token_logprobs: logprobs } = event.choices[0].logprobs;
      words.forEach((word, at) => showToken(word, -logprobs[at] / Math.LN2, "hers"));
    }
  } catch (error) {
    fill("verdict", error.message);
  } finally {
    for (const button of buttons) button.disabled = false;
  }
}

function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit("try", () => tryHer(true));
onSubmit("login", () => {
  sessionStorage.setItem("secret", byId("secret").value.trim().replace(/[^ -~]/g, "?"));
  refresh();
});
byId("score").addEventListener("click", () => tryHer(false));
byId("temperature").addEventListener("input", (event) => fill("degrees", event.target.value));
byId("prompt").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("complete").click();
});
for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
