const PRINTED_WIDTH = 660; // pixels, inside the margins of A4 and of US Letter
const look = {
  height: 300,
  margin: { t: 30, r: 10, b: 30, l: 50 },
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2733" },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
  dragmode: matchMedia("(pointer: coarse), (max-width: 600px)").matches ? false : "zoom", // a swipe must scroll
};
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };
const charts = Object.entries(JSON.parse(document.getElementById("charts").textContent));

function drawCharts(size) {
  for (const [name, chart] of charts) {
    const layout = structuredClone({ ...look, ...chart.layout, ...size });
    document.getElementById(name).style.height = `${layout.height}px`;
    Plotly.newPlot(name, chart.data, layout, config);
  }
}
drawCharts({});
addEventListener("beforeprint", () => drawCharts({ width: PRINTED_WIDTH }));
addEventListener("afterprint", () => drawCharts({}));

// A whole name finds only itself, so ST1 does not find ST10. Anything else finds the names that hold it.
function filter(box) {
  const wanted = box.value.trim().toLowerCase();
  const groups = [...document.getElementById(box.dataset.table).tBodies];
  const keys = groups.map((group) => JSON.parse(group.dataset.keys).map((key) => key.toLowerCase()));
  const isWhole = keys.some((own) => own.includes(wanted));
  groups.forEach((group, at) => {
    group.hidden = !keys[at].some((key) => (isWhole ? key === wanted : key.includes(wanted)));
  });
  const shown = groups.filter((group) => !group.hidden).length;
  const notice = `Filtered by “${box.value.trim()}”: ${shown} of ${groups.length} ${box.dataset.rows} are shown.`;
  box.nextElementSibling.textContent = wanted ? notice : "";
}
for (const box of document.querySelectorAll("input[data-table]")) {
  box.addEventListener("input", () => filter(box));
}

function cellUnder(row, column) {
  let reached = 0;
  return [...row.cells].find((cell) => (reached += cell.colSpan) > column);
}

// Rows of one sample stay together, and go by the first of them. Empty cells go last.
function sort(heading) {
  const table = heading.closest("table");
  const headings = [...heading.parentElement.cells];
  const column = headings.slice(0, heading.cellIndex).reduce((sum, cell) => sum + cell.colSpan, 0);
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const keyed = [...table.tBodies].map((group) => {
    const cell = cellUnder(group.rows[0], column);
    const text = cell.dataset.order ?? cell.textContent.trim();
    return { group, text, number: Number(text.replaceAll(",", "")) };
  });
  keyed.sort((a, b) => !a.text - !b.text || direction * (a.number - b.number || byName(a.text, b.text)));
  table.append(...keyed.map(({ group }) => group));
  headings.forEach((cell) => (cell.ariaSort = null));
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
}
for (const heading of document.querySelectorAll("table.sortable thead th")) {
  heading.tabIndex = 0;
  heading.addEventListener("click", () => sort(heading));
  heading.addEventListener("keydown", (event) => event.key === "Enter" && sort(heading));
}
