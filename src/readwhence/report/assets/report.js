const look = {
  height: 300,
  margin: { t: 30, r: 10, b: 30, l: 50 },
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1c2733" },
  legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal" },
};
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };

for (const [name, chart] of Object.entries(JSON.parse(document.getElementById("charts").textContent))) {
  const layout = structuredClone({ ...look, ...chart.layout });
  document.getElementById(name).style.height = `${layout.height}px`;
  Plotly.newPlot(name, chart.data, layout, config);
}

for (const box of document.querySelectorAll("input[data-table]")) {
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    for (const sample of document.getElementById(box.dataset.table).tBodies) {
      sample.hidden = !sample.textContent.toLowerCase().includes(wanted);
    }
  });
}
