// Filters the report's mistakes. Without scripts, the page shows them all.
const STEP = 20;
const form = document.getElementById("filters");
const more = document.getElementById("more");
const controls = form.elements;
const plain = (text) => text.toLowerCase().replace(/\s+/g, " ");
const mistakes = [...document.querySelectorAll("figure")].map((figure) => ({
  figure,
  text: plain([...figure.querySelectorAll(".words")].map((part) => part.textContent).join(" ")),
}));
const has = (figure, side) => !controls[side]?.value || figure.dataset[side].split(" ").includes(controls[side].value);
let limit = STEP;

function show(most) {
  const wanted = plain(controls.search.value).trim();
  let found = 0;
  limit = most;
  for (const { figure, text } of mistakes) {
    const matches = has(figure, "true") && has(figure, "predicted") && text.includes(wanted);
    found += matches;
    figure.hidden = !matches || found > limit;
  }
  controls.count.value = `${found.toLocaleString("en")} of ${mistakes.length.toLocaleString("en")}`;
  more.hidden = found <= limit;
}

form.addEventListener("input", () => {
  show(STEP);
  const heading = document.getElementById("mistakes");
  if (heading.getBoundingClientRect().top < 0) heading.scrollIntoView();
});
form.addEventListener("submit", (event) => event.preventDefault());
more.addEventListener("click", () => show(limit + STEP));
for (const link of document.querySelectorAll("a[data-true]")) {
  link.addEventListener("click", () => {
    controls.true.value = link.dataset.true;
    controls.predicted.value = link.dataset.predicted;
    controls.search.value = "";
    show(STEP);
  });
}
form.hidden = false;
show(STEP);
