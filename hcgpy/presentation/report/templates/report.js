"use strict";
// Python precomputes and formats every number. This script only looks them up and displays them.

const data = JSON.parse(document.getElementById("data").textContent);
const selectAll = (selector) => [...document.querySelectorAll(selector)];
const toNumber = (text) => Number(text.replaceAll(",", ""));

const profileBySetting = new Map(data.settings.map((setting, profile) => [setting, profile]));
const weightsByEdge = data.edges.map((edge) => edge.weights.split("|"));
const controls = selectAll("[data-control]").map((element) => ({
  ...data.controls[element.dataset.control],
  index: Number(element.dataset.control),
  element,
  menu: element.querySelector("select"),
  checkbox: element.querySelector("[type=checkbox]"),
  slider: element.querySelector("[type=range]"),
}));
// The grid index of each control that is set, by control index, in the order they were set.
const ticks = new Map();

// Unchanged text is not rewritten, which avoids a reflow.
function setText(element, text) {
  if (element && element.textContent !== text) element.textContent = text;
}

function getSortedTicks() {
  return [...ticks].sort(([first], [second]) => first - second);
}

function getCurrentProfile() {
  return profileBySetting.get(getSortedTicks().map(([index, tick]) => `${index}:${tick}`).join(","));
}

function getSelectedIndex(id) {
  return document.getElementById(id)?.selectedIndex ?? 0;
}

// Set a control, or unset it if `tick` is null. Earlier ones are unset until the profile exists.
function setControl(control, tick) {
  ticks.delete(control.index);
  if (tick !== null) ticks.set(control.index, tick);
  const released = [];
  while (getCurrentProfile() === undefined) {
    const [earliest] = ticks.keys();
    ticks.delete(earliest);
    released.push(controls[earliest].label);
  }
  redraw(released);
}

function redraw(released = []) {
  const profile = getCurrentProfile();
  const arm = getSelectedIndex("treated");
  const comparison = arm * data.levelCount + getSelectedIndex("level");
  const cells = data.effects[profile].split("|");
  const effects = data.rows.map((_, row) => {
    const start = 3 * (comparison * data.rows.length + row);
    return cells.slice(start, start + 3);
  });
  const weights = data.edges.map((edge, k) => {
    const applies = edge.arm === null || edge.arm === data.arms[arm];
    return applies ? weightsByEdge[k][weightsByEdge[k].length > 1 ? profile : 0] : "";
  });
  controls.forEach(showControl);
  showStatus(effects[0], released);
  showEffects(effects);
  showEdges(weights);
}

function showControl({ index, menu, checkbox, slider, element, tickLabels }) {
  const isSet = ticks.has(index);
  element.classList.toggle("set", isSet);
  if (menu) menu.value = isSet ? ticks.get(index) : "";
  if (slider) {
    const text = isSet ? tickLabels[ticks.get(index)] : "not set";
    checkbox.checked = isSet;
    slider.setAttribute("aria-valuetext", text);
    setText(element.querySelector(".value"), text);
  }
}

function formatInterval([, low, high]) {
  return low ? `${low} to ${high}` : data.withheldInterval;
}

function showStatus(total, released) {
  const values = getSortedTicks().map(([index, tick]) => {
    return `${controls[index].label} = ${controls[index].tickLabels[tick]}`;
  });
  const choices = selectAll("#treated, #level").map((menu) => `${menu.selectedOptions[0].dataset.description}. `);
  const population = values.length ? `Conditional on ${values.join(", ")}` : "In the whole sample";
  const interval = formatInterval(total) && ` (${formatInterval(total)})`;
  const note = released.length ? ` No longer set, as this page lacks that combination: ${released.join(", ")}.` : "";
  document.getElementById("status").textContent =
    `${choices.join("")}${population}, the total effect is ${total[0]}${interval}.${note}`;
}

// The position of `value` on the bars' axis, in per cent.
function toAxisPercent(value) {
  const [low, high] = data.axis;
  return 100 * Math.min(Math.max((value - low) / (high - low), 0), 1);
}

function showEffects(effects) {
  for (const row of selectAll("[data-row]")) {
    const effect = effects[row.dataset.row];
    const [estimate, low, high] = effect.map((text) => toAxisPercent(toNumber(text)));
    const [zero, range, point] = row.querySelectorAll(".bar span");
    setText(row.querySelector(".estimate"), effect[0]);
    setText(row.querySelector(".interval"), formatInterval(effect));
    zero.style.left = `${toAxisPercent(0)}%`;
    point.style.left = `${estimate}%`;
    point.classList.toggle("beyond", estimate === 0 || estimate === 100);
    range.style.left = `${low}%`;
    range.style.width = `${high - low}%`;
  }
  for (const note of selectAll("[data-note]")) {
    setText(note, `${data.rows[note.dataset.note]} ${effects[note.dataset.note][0]}`);
  }
}

const isShared = (edge) => !data.edges[edge].isWithheld;
const hasOneWeight = (edges) => edges.length === 1 && isShared(edges[0]);

function showEdges(weights) {
  for (const row of selectAll("[data-edge]")) {
    row.hidden = !weights[row.dataset.edge];
    setText(row.lastElementChild, weights[row.dataset.edge]);
  }
  const present = data.arrows.map((edges) => edges.filter((edge) => weights[edge]));
  for (const arrow of selectAll("[data-arrow]")) {
    const edges = present[arrow.dataset.arrow];
    const sizes = edges.filter(isShared).map((edge) => Math.abs(toNumber(weights[edge])) * data.edges[edge].scale);
    let className = edges.length ? "several" : "absent";
    if (hasOneWeight(edges)) className = weights[edges[0]].startsWith("-") ? "negative" : "positive";
    arrow.setAttribute("class", className);
    arrow.style.strokeWidth = 0.5 + 3.5 * Math.max(0, ...sizes);
  }
  for (const number of selectAll("[data-number]")) {
    const edges = present[number.dataset.number];
    setText(number, hasOneWeight(edges) ? weights[edges[0]].replace("-", "−") : "");
  }
}

for (const control of controls) {
  const { menu, checkbox, slider } = control;
  menu?.addEventListener("change", () => setControl(control, menu.value ? Number(menu.value) : null));
  checkbox?.addEventListener("change", () => setControl(control, checkbox.checked ? slider.valueAsNumber : null));
  slider?.addEventListener("input", () => setControl(control, slider.valueAsNumber));
}
for (const menu of selectAll("#treated, #level")) menu.addEventListener("change", () => redraw());
document.getElementById("controls")?.addEventListener("submit", (event) => event.preventDefault());
document.getElementById("reset")?.addEventListener("click", () => {
  ticks.clear();
  redraw();
});

// Expand the collapsed sections for printing, and restore them afterwards.
let collapsed = [];
addEventListener("beforeprint", () => {
  collapsed = selectAll("details:not([open])");
  for (const details of collapsed) details.open = true;
});
addEventListener("afterprint", () => {
  for (const details of collapsed) details.open = false;
});

document.querySelector(".panels").hidden = false;
redraw();
