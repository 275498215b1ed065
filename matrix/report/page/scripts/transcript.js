// Shows one cell: its verdict, its requests, its diff and the oracle's log.

const FOLDED_KINDS = ["user", "reasoning", "model", "call", "result", "error"];
const FOLD_AT_LINES = 20;
const FOLD_AT_CHARACTERS = 1800;
const DIFF_LINES = { "+": "added", "-": "removed", "@": "faint" };

const diffClass = (line) => (/^(--- (a\/|\/dev)|\+\+\+ (b\/|\/dev))/.test(line) ? "file" : (DIFF_LINES[line[0]] ?? ""));
const sentence = (text) => `${text}${/[.!?]$/.test(text) ? "" : "."}`;

function makeCell(cell, reading) {
  return [
    element("h2", {}, cell.task),
    makeHeading(cell),
    makeVerdict(cell, reading),
    reading?.sections.map((section) => makeSection(section, reading)),
  ];
}

function makeHeading(cell) {
  const badge = element("span", { class: `badge ${colourOf(cell)}` }, outcomeOf(cell));
  return element("p", { class: "heading" }, badge, " ", element("strong", {}, nameOf(cell)));
}

function makeVerdict(cell, reading) {
  const facts = [
    cell.simulated === "true" && "simulated",
    cell.detail,
    cell.score && `score ${Number(cell.score).toFixed(2)}`,
    cell.turns && plural(Number(cell.turns), "turn"),
    cell.wall_s && `${Number(cell.wall_s).toFixed(1)} s`,
  ];
  const why = reading?.explanation || cell.reason || data.meanings.get(cell.cause);
  const hasRun = !["pending", "skipped"].includes(cell.status);
  return element(
    "div",
    { class: "verdict" },
    element("p", { class: "faint" }, joined([...facts, " "]), element("code", {}, `matrix show ${cell.cell}`)),
    why && element("p", {}, element("strong", {}, "Why: "), sentence(why)),
    reading?.notes.map((note) => element("p", {}, note)),
    !reading && element("p", {}, hasRun ? "Its transcript is not in this page." : "It has no result yet."),
  );
}

function makeSection(section, reading) {
  const title = [section.title, " ", element("span", { class: "faint" }, section.aside)];
  const parts = section.parts.map((part) => makePart(part, section.wrong));
  if (section.kind === "side" && !section.wrong) {
    return element("details", { class: "side" }, element("summary", {}, title), parts);
  }
  const node = element("section", { class: section.kind, tabindex: -1 }, element("h3", {}, title), parts);
  if (section.wrong) {
    const note = element("p", { class: "flag failed" }, `${reading.marker}: ${sentence(reading.explanation)}`);
    const call = parts[section.parts.findIndex((part) => part.wrong)];
    (call ?? node).classList.add("wrong");
    if (call) call.prepend(note);
    else node.firstChild.after(note);
  }
  return node;
}

function makePart({ kind, label, text }, isNeverFolded) {
  const lines = text.split("\n");
  const colourLine = (line) => element("span", { class: diffClass(line) }, `${line}\n`);
  const node = element(
    "div",
    { class: `part is-${kind}`, tabindex: -1 },
    label && element("div", { class: "label" }, label),
    element("pre", {}, kind === "diff" ? lines.map(colourLine) : text),
  );
  const isLong = lines.length > FOLD_AT_LINES || text.length > FOLD_AT_CHARACTERS;
  if (isLong && FOLDED_KINDS.includes(kind) && !(isNeverFolded && kind !== "user")) {
    const button = element("button", { class: "unfold" }, `Show all ${plural(text.length, "character")}`);
    button.onclick = () => {
      node.focus({ preventScroll: true });
      unfold(node);
    };
    node.classList.add("folded");
    node.append(button);
  }
  return node;
}

// Brings all of a part into sight.
function unfold(part) {
  part.classList.remove("folded");
  part.querySelector(".unfold")?.remove();
  part.closest("details")?.setAttribute("open", "");
}

function highlightMatches(root, pattern) {
  const ranges = [];
  for (const text of pattern ? root.querySelectorAll("pre") : []) {
    const matches = [...text.textContent.matchAll(pattern)].slice(0, 100);
    if (matches.length) unfold(text.parentNode);
    ranges.push(...matches.map((match) => textRange(text, match.index, match.index + match[0].length)));
  }
  highlight("match", ranges);
}
