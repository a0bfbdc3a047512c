"use strict";
const { figures, hovers } = JSON.parse(document.getElementById("charts").textContent);
const FONT = { family: "system-ui, sans-serif", size: 12, color: "#55606e" };
const LOOKS = {
  line: { mode: "lines+markers", line: { width: 2 } },
  markers: { mode: "markers" },
  faint: { mode: "markers", opacity: 0.35, marker: { size: 6 } },
  dashed: { mode: "lines", line: { width: 1.5, dash: "dash" } },
  rings: { mode: "markers", marker: { size: 16, symbol: "circle-open", line: { width: 1.5 } } },
};
const RULE_LABELS = {
  x: { textposition: "end", xanchor: "right", yanchor: "top" },
  y: { textposition: "start", xanchor: "left", yanchor: "bottom" },
};

function errorBars(values, intervals, color) {
  const reach = (end) => intervals.map((ends, i) => Math.abs((ends[end] ?? values[i]) - values[i]));
  return intervals && { arrayminus: reach(0), array: reach(1), color, thickness: 1, width: 0 };
}

function trace(series) {
  const { x, y, colour: color, symbol } = series;
  const look = LOOKS[series.style];
  return {
    ...look,
    x,
    y,
    line: { color, ...look.line },
    marker: { color, symbol, size: 7, ...look.marker },
    error_x: errorBars(x, series.x_intervals, color + "90"),
    error_y: errorBars(y, series.y_intervals, color + "90"),
    hoverinfo: "text",
    hovertext: series.hovers.map((number) => hovers[number]),
    hoverlabel: { bordercolor: color },
  };
}

function ruleShape({ axis, value, text }) {
  const along = axis === "y" ? "x" : "y";
  return {
    type: "line",
    [axis + "0"]: value,
    [axis + "1"]: value,
    [along + "ref"]: "paper",
    [along + "0"]: 0,
    [along + "1"]: 1,
    line: { color: "#7b8694", width: 1, dash: "dash" },
    label: { text, textangle: 0, font: FONT, ...RULE_LABELS[axis] },
  };
}

function layout(figure) {
  const axis = (own) => ({
    automargin: true,
    zeroline: false,
    gridcolor: "#e9ecf1",
    exponentformat: "none",
    separatethousands: true,
    minorloglabels: "complete",
    nticks: own.type === "log" ? 4 : 0, // few enough for steps of 1, 2 and 5
    ...own,
  });
  return {
    xaxis: axis(figure.layout.xaxis),
    yaxis: axis(figure.layout.yaxis),
    shapes: figure.rules.map(ruleShape),
    font: FONT,
    margin: { l: 10, r: 10, t: 10, b: 24 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", align: "left", font: { ...FONT, color: "#1b2330" } },
    // On a touch screen a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
  };
}

function draw(element) {
  const figure = figures[element.dataset.figure];
  const plot = element.querySelector(".plot");
  const config = { responsive: true, displayModeBar: false, showTips: false, doubleClick: "reset" };
  Plotly.newPlot(plot, figure.traces.map(trace), layout(figure), config);
  plot.on("plotly_click", ({ points: [point] }) => {
    const label = new DOMParser().parseFromString(point.hovertext.replaceAll("<br>", "\n"), "text/html");
    element.querySelector("output").textContent = label.body.textContent;
  });
  element.querySelectorAll(".legend button").forEach((button, entry) => {
    button.addEventListener("click", () => {
      const visible = button.getAttribute("aria-pressed") === "false";
      const own = figure.traces.flatMap((series, i) => (series.entry === entry ? [i] : []));
      button.setAttribute("aria-pressed", visible);
      Plotly.restyle(plot, { visible }, own);
    });
  });
}

// A chart is drawn as it nears the window, so that a long page opens at once.
const waiting = new Set(document.querySelectorAll("figure"));
const drawOnce = (element) => waiting.delete(element) && draw(element);
const observer = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && drawOnce(entry.target)),
  { rootMargin: "400px" },
);
waiting.forEach((element) => observer.observe(element));
addEventListener("beforeprint", () => waiting.forEach(drawOnce));
