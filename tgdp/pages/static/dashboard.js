// Keeps the dashboard current, and says so when it cannot.

const PAUSE_MS = 2000;
const PATIENCE_MS = 8000;

const byId = (id) => document.getElementById(id);
const showNetwork = networkView(byId("network"));
let [state, tag, updated] = [{}, "", ""];
let shownNetwork = "";
let shownRounds = new Map();

// The server's templates have escaped this HTML, and the page's policy runs no script in it.
function parsed(html) {
  return element("template", { innerHTML: html }).content;
}

function show({ network, summary, budgets, rounds }) {
  byId("state").hidden = false;
  byId("summary").replaceChildren(parsed(summary));
  byId("budgets").replaceChildren(parsed(budgets));
  const text = JSON.stringify(network);
  if (text !== shownNetwork) showNetwork(network);
  shownNetwork = text;
  showRounds(rounds);
}

// Rounds that have not changed stay in place, with their focus and scrolling.
function showRounds(rounds) {
  const list = byId("rounds");
  const open = new Set([...list.querySelectorAll("[open]")].map((round) => round.dataset.round));
  const isFirst = !shownRounds.size;
  const next = new Map(rounds.map((html) => [html, shownRounds.get(html) ?? parsed(html).firstElementChild]));
  for (const [html, round] of shownRounds) if (!next.has(html)) round.remove();
  [...next.values()].forEach((round, index) => {
    round.open = open.has(round.dataset.round) || (isFirst && index === 0);
    if (list.children[index] !== round) list.insertBefore(round, list.children[index] ?? null);
  });
  shownRounds = next;
  byId("no-rounds").hidden = rounds.length > 0;
}

function report(problem) {
  const text = problem ? `${problem}${updated && ` What is below dates from ${updated}.`}` : "";
  if (byId("problem").textContent !== text) byId("problem").textContent = text;
  byId("problem").hidden = !problem;
  byId("state").classList.toggle("stale", Boolean(problem));
  byId("updated").textContent = problem ? "Not current." : `Updated at ${updated}.`;
}

// Returns what is wrong, if anything is.
async function refresh() {
  const response = await fetch("state", { headers: tag ? { "If-None-Match": tag } : {} });
  if (response.status === 403) return "The dashboard was restarted. Open the new address that it printed.";
  if (response.status !== 304) {
    state = await response.json();
    if (!state.error) show(state);
    tag = response.headers.get("ETag");
  }
  if (state.error) return `${state.error[0].toUpperCase()}${state.error.slice(1)}. This page keeps trying.`;
  updated = new Date().toLocaleTimeString();
  return "";
}

async function keepCurrent() {
  if (!document.hidden) {
    const slow = setTimeout(report, PATIENCE_MS, "The coordinator has not answered yet.");
    report(await refresh().catch(() => "The dashboard does not answer. Check that tgdp dashboard is running."));
    clearTimeout(slow);
  }
  setTimeout(keepCurrent, PAUSE_MS);
}

keepCurrent();
