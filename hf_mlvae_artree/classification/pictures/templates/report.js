// Filters the report's rows. Without scripts, the page shows them all.
const STEP = 20; // rows that are shown at first, and that "Show more" adds
const CONTEXT = 40; // characters on each side of a search's match

const form = document.getElementById("filters");
const heading = document.getElementById("rows");
const more = document.getElementById("more");
const controls = [...form.querySelectorAll("select, input")];
const oneLine = (text) => text.replace(/\s+/g, " ");
const rows = [...document.querySelectorAll("figure")].map((figure) => ({
  figure,
  text: oneLine([...figure.querySelectorAll(".typed")].map((part) => part.textContent).join(" ")),
}));

// The choice lives in the history's entry, and both the form and the list follow it. So they agree after Back too.
const choice = () => ({ limit: STEP, ...history.state });

function isChosen({ dataset }, wanted) {
  const hasLabel = (side) => !wanted[side] || dataset[side].split(" ").includes(wanted[side]);
  const isOfKind = wanted.change ? dataset.change === wanted.change : dataset.mistake === "1";
  return isOfKind && hasLabel("true") && hasLabel("predicted");
}

// The match gets a line of its own, since it may lie in a part of the text that is folded away.
function showMatch({ figure, text }, match) {
  const line = figure.querySelector(".match");
  line.hidden = !match[0];
  if (line.hidden) return;
  const before = [...text.slice(0, match.index)];
  const after = [...text.slice(match.index + match[0].length)];
  const mark = document.createElement("mark");
  mark.textContent = match[0];
  line.dir = figure.querySelector(".typed").dir;
  line.replaceChildren(
    (before.length > CONTEXT ? "… " : "") + before.slice(-CONTEXT).join(""),
    mark,
    after.slice(0, CONTEXT).join("") + (after.length > CONTEXT ? " …" : ""),
  );
}

function show() {
  const wanted = choice();
  const search = oneLine(wanted.search ?? "").trim();
  const pattern = new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
  let found = 0;
  for (const row of rows) {
    const match = isChosen(row.figure, wanted) && pattern.exec(row.text);
    if (match) found += 1;
    row.figure.hidden = !match || found > wanted.limit;
    if (!row.figure.hidden) showMatch(row, match);
  }
  for (const control of controls) {
    const value = wanted[control.name] ?? "";
    if (control.value !== value) control.value = value;
  }
  document.getElementById("count").value = `${found.toLocaleString("en")} found`;
  more.hidden = found <= wanted.limit;
}

function choose(wanted) {
  history.replaceState(wanted, "");
  show();
}

function filter(wanted) {
  choose(wanted);
  if (heading.getBoundingClientRect().top < 0) heading.scrollIntoView();
}

form.addEventListener("input", () => filter(Object.fromEntries(new FormData(form))));
form.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("clear").addEventListener("click", () => filter({}));
more.addEventListener("click", () => {
  const { limit } = choice();
  choose({ ...choice(), limit: limit + STEP });
  rows.filter(({ figure }) => !figure.hidden)[limit].figure.focus();
});
for (const link of document.querySelectorAll('a[href="#rows"]')) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    history.pushState({ ...link.dataset }, "");
    show();
    heading.scrollIntoView();
    heading.focus();
  });
}
addEventListener("popstate", show);
addEventListener("pageshow", show);
form.hidden = false;
show();
