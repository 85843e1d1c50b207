"use strict";
// Every text from the data goes through `textContent` or the canvas, and never becomes markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const canvas = byId("canvas");
const AXIS = 22, HEADING = 24, LANE = 24, GAP = 4, FONT = "12px system-ui, sans-serif";
// Work takes turns among these, so that neighbouring pieces can be told apart.
const WORK = ["#2f6fd0", "#1d4b94", "#4a8fc4", "#3d56b8", "#22708f"];
const WAITS = ["#f2b36b", "#f7d28f", "#eb9a72", "#e8c4a8"];
const state = { launch: data.launches[0], cta: 0, from: 0, to: 1, held: null, pointed: null };
let bands = [], gutter = 0, shownFile = null;

const theme = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);
const chosen = () => state.pointed ?? state.held;

function add(parent, tag, text = "", className = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  child.className = className;
  return child;
}

function formatTime(us) {
  if (us < 1) return (us * 1e3).toFixed(0) + " ns";
  return us.toFixed(us < 100 ? 2 : 1) + " us";
}

// Lines of the kernel's main file go without its name.
const brief = (label) =>
  label.file === Object.keys(data.sources)[0] ? label.where.replace(/.*:/, "") : label.where;

function assignColours() {
  const seen = { work: new Map(), wait: new Map() };
  for (const label of data.labels) {
    const known = seen[label.kind];
    if (!known) {
      label.colour = theme(label.kind) || theme("faint");
      continue;
    }
    const [key, colours] = label.kind === "wait" ? [label.title, WAITS] : [label.where, WORK];
    if (!known.has(key)) known.set(key, colours[known.size % colours.length]);
    label.colour = known.get(key);
  }
  // Work that has no row of its own takes the colour of the row that has most of its lines.
  const rows = data.launches.flatMap((launch) => launch.roles).flatMap((role) => role.rows);
  const listed = rows.sort((a, b) => b.time - a.time).map((row) => data.labels[row.label]);
  for (const label of data.labels.filter((l) => l.kind === "work" && !listed.includes(l)))
    label.colour = (listed.find((other) => related(label, other)) ?? label).colour;
}

// A predicted span and a measured one belong together if they share a kind and a line.
function related(a, b) {
  return a === b || (a.kind === b.kind && a.file === b.file &&
    (a.kind === "work" ? a.lines.filter((line) => b.lines.includes(line)).length * 2 >
      Math.max(a.lines.length, b.lines.length) : a.lines.some((line) => b.lines.includes(line))));
}

// The chart.

const shownCta = (view) => view.ctas[Math.min(state.cta, view.ctas.length - 1)];
const shownLanes = () => state.launch.views.flatMap((view) => shownCta(view).lanes);
const wholeTime = () => Math.max(1e-3, ...shownLanes().map((lane) => lane.end));
const plotWidth = () => Math.max(canvas.clientWidth - gutter, 1);
const toX = (us) => gutter + (us - state.from) / (state.to - state.from) * plotWidth();
const toTime = (x) => state.from + (x - gutter) / plotWidth() * (state.to - state.from);

function firstEndingAfter(spans, us) {
  let low = 0, high = spans.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (spans[middle][2] <= us) low = middle + 1;
    else high = middle;
  }
  return low;
}

function layOut() {
  bands = [];
  let y = AXIS;
  for (const view of state.launch.views) {
    bands.push({ y, heading: view.origin + ": " + shownCta(view).name });
    y += HEADING;
    for (const lane of shownCta(view).lanes) {
      const height = Math.max(LANE, Math.min(2 * LANE, 8 * lane.rows.length));
      bands.push({ y, height, lane });
      y += height + GAP;
    }
  }
  return y;
}

function drawAxis(context, height) {
  const rough = (state.to - state.from) / (plotWidth() / 110);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  for (let tick = Math.ceil(state.from / step); tick * step <= state.to; tick++) {
    const x = Math.round(toX(tick * step));
    context.fillStyle = theme("rule");
    context.fillRect(x, 4, 1, height);
    context.fillStyle = theme("faint");
    context.fillText((tick * step).toFixed(digits) + " us", x + 4, 10);
  }
}

// Spans under a pixel wide are stacked in their column by share, so that a full view shows how
// much of the time is spent waiting.
function drawRow(context, spans, y, height, strong) {
  let column = -1, shares = new Map();
  const paint = (number, x, top, width, tall) => {
    context.globalAlpha = strong[number] ? 1 : 0.25;
    context.fillStyle = data.labels[number].colour;
    context.fillRect(x, top, width, tall);
  };
  const flush = () => {
    let bottom = y + height;
    const isWait = ([number]) => data.labels[number].kind === "wait";
    for (const [number, share] of [...shares].sort((a, b) => isWait(a) - isWait(b) || a[0] - b[0]))
      paint(number, column, bottom -= share * height, 1, share * height);
    shares = new Map();
  };
  const share = (number, x, part) => {
    if (part <= 0) return;
    if (x !== column) flush();
    column = x;
    shares.set(number, (shares.get(number) ?? 0) + part);
  };
  for (let i = firstEndingAfter(spans, state.from); spans[i]?.[1] < state.to; i++) {
    const [number, start, end] = spans[i], label = data.labels[number];
    const left = toX(Math.max(start, state.from)), right = toX(Math.min(end, state.to));
    const first = Math.ceil(left), last = Math.floor(right);
    share(number, first - 1, Math.min(first, right) - left);
    if (last < first) continue;
    const gap = label.kind === "product" && last - first > 4 ? 1 : 0;
    paint(number, first, y, last - first - gap, height);
    share(number, last, right - last);
    if (right - left < 30 || height < 12) continue;
    const text = [`${label.title}  ${brief(label)}`, label.title]
      .find((choice) => context.measureText(choice).width < right - left - 8);
    context.fillStyle = label.kind === "wait" ? "#3d2a10" : "#fff";
    if (text) context.fillText(text, left + 4, y + height / 2);
  }
  flush();
  context.globalAlpha = 1;
}

function drawLane(context, { y, height, lane }, strong) {
  context.fillStyle = theme("ink");
  context.fillText(lane.name, 8, y + height / 2);
  const each = height / lane.rows.length;
  lane.rows.forEach((row, i) => drawRow(context, row, y + i * each, each - (each > 4), strong));
  const kept = Math.max(0, ...lane.rows.map((row) => row.at(-1)[2]));
  const left = toX(Math.max(kept, state.from)), right = toX(Math.min(lane.end, state.to));
  if (lane.end - kept < 0.05 * lane.end || right <= left) return;
  context.fillStyle = theme("rule");
  context.fillRect(left, y, right - left, height - 1);
  context.fillStyle = theme("faint");
  if (right - left > 130) context.fillText("in the totals only", left + 6, y + height / 2);
}

function draw() {
  const height = layOut(), scale = window.devicePixelRatio, context = canvas.getContext("2d");
  canvas.style.height = height + "px";
  canvas.width = canvas.clientWidth * scale;
  canvas.height = height * scale;
  context.scale(scale, scale);
  context.font = FONT;
  context.textBaseline = "middle";
  gutter = Math.ceil(20 + Math.max(50, ...shownLanes().map((l) => context.measureText(l.name).width)));
  drawAxis(context, height);
  const strong = data.labels.map((label) => !state.held || related(label, state.held));
  for (const band of bands) {
    if (band.lane) {
      drawLane(context, band, strong);
      continue;
    }
    context.font = "600 " + FONT;
    context.fillStyle = theme("card");
    context.fillRect(0, band.y + 3, context.measureText(band.heading).width + 6, HEADING - 4);
    context.fillStyle = theme("ink");
    context.fillText(band.heading, 0, band.y + HEADING / 2 + 1);
    context.font = FONT;
  }
}

function setRange(from, length) {
  const whole = wholeTime();
  length = Math.min(Math.max(length, 0.01), whole);
  state.from = Math.min(Math.max(from, 0), whole - length);
  state.to = state.from + length;
  draw();
}

function zoom(factor, about = (state.from + state.to) / 2) {
  setRange(about - (about - state.from) * factor, (state.to - state.from) * factor);
}

// About forty spans of the busiest lane, in a stretch that every lane has.
function showDetail() {
  const rows = shownLanes().flatMap((lane) => lane.rows.slice(0, 1));
  const busiest = rows.reduce((a, b) => (b.length > a.length ? b : a), []);
  if (busiest.length <= 40) return setRange(0, Infinity);
  const kept = Math.min(...rows.filter((row) => row.length > 40).map((row) => row.at(-1)[2]));
  const first = Math.min(firstEndingAfter(busiest, 0.4 * kept), busiest.length - 40);
  setRange(busiest[first][1], busiest[first + 39][2] - busiest[first][1]);
}

function spanAt(x, y) {
  const band = bands.find((b) => b.lane && y >= b.y && y < b.y + b.height);
  if (!band || x < gutter) return null;
  const row = band.lane.rows[Math.floor((y - band.y) / band.height * band.lane.rows.length)] ?? [];
  const span = row[firstEndingAfter(row, toTime(x))];
  return span?.[1] <= toTime(x) ? span : null;
}

function showTip(event, span) {
  const tip = byId("tip");
  tip.hidden = !span;
  if (!span) return;
  const label = data.labels[span[0]];
  const code = label.lines.length === 1 && data.sources[label.file]?.[label.lines[0] - 1];
  tip.textContent = `${label.title}  ${label.where}\n` +
    `${formatTime(span[2] - span[1])}, from ${formatTime(span[1])}` + (code ? "\n" + code.trim() : "");
  tip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)) + "px";
  tip.style.top = event.clientY + 16 + "px";
}

function listenToChart() {
  let drag = null;
  const labelAt = (event) => data.labels[spanAt(event.offsetX, event.offsetY)?.[0]] ?? null;
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoom(Math.exp(Math.sign(event.deltaY) * 0.25), toTime(Math.max(event.offsetX, gutter)));
  }, { passive: false });
  canvas.onpointerdown = (event) => {
    drag = { x: event.clientX, from: state.from, moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 3)) {
      const length = state.to - state.from;
      setRange(drag.from - (event.clientX - drag.x) / plotWidth() * length, length);
    }
    showTip(event, spanAt(event.offsetX, event.offsetY));
    point(labelAt(event));
  };
  canvas.onpointerup = (event) => {
    if (drag && !drag.moved) hold(labelAt(event));
    drag = null;
  };
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = (event) => {
    showTip(event, null);
    point(null);
  };
  byId("zoom-in").onclick = () => zoom(0.5);
  byId("zoom-out").onclick = () => zoom(2);
  byId("detail").onclick = showDetail;
  byId("whole").onclick = () => setRange(0, Infinity);
  window.onresize = draw;
  matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}

// The table and the source.

function showSource(file) {
  if (file === shownFile || !Object.hasOwn(data.sources, file)) return;
  byId("file").textContent = shownFile = file;
  byId("code").replaceChildren();
  data.sources[file].forEach((text, i) => {
    const line = add(byId("code"), "div");
    add(line, "span", i + 1);
    line.append(text);
  });
}

function highlight(label = chosen()) {
  for (const row of document.querySelectorAll("tr[tabindex]"))
    row.classList.toggle("chosen", !!label && related(row.label, label));
  if (label) showSource(label.file);
  const code = byId("code"), lines = label?.file === shownFile ? label.lines : [];
  [...code.children].forEach((line, i) => line.classList.toggle("chosen", lines.includes(i + 1)));
  const middle = code.children[lines[lines.length >> 1] - 1];
  if (middle) code.scrollTop = middle.offsetTop - code.clientHeight / 3;
}

function point(label) {
  if (label === state.pointed) return;
  state.pointed = label;
  highlight();
}

function hold(label) {
  state.held = label === state.held ? null : label;
  highlight();
  draw();
}

function showTotals() {
  const roles = state.launch.roles, sum = (rows, key) => rows.reduce((s, row) => s + row[key], 0);
  const compared = roles.some((role) => role.unmatched !== null);
  const counted = roles.some((role) => role.rows.some((row) => row.visits !== null));
  const longest = Math.max(1e-9, ...roles.flatMap((role) =>
    role.rows.map((row) => Math.max(row.time, row.predicted ?? 0))));
  byId("totals").replaceChildren();
  add(byId("totals"), "h2", "Time of one CTA by role and line, in us");
  const table = add(byId("totals"), "table");
  const addRow = (tag, [what, where, time, predicted, share, each, bars = ""]) => {
    const row = add(table, "tr");
    for (const text of [what, where, time, ...(compared ? [predicted] : []), share,
      ...(counted ? [each] : []), bars]) add(row, tag, text);
    return row;
  };
  const number = (us) => (us === null ? "" : us.toFixed(2));
  addRow("th", ["", "lines", data.origin, "predicted", "share", "a visit"]);
  for (const role of roles) {
    const total = sum(role.rows, "time"), percent = (us) => (100 * us / (total || 1)).toFixed(0) + "%";
    const waits = sum(role.rows.filter((row) => data.labels[row.label].kind === "wait"), "time");
    const predicted = role.unmatched === null ? null : sum(role.rows, "predicted") + role.unmatched;
    addRow("td", [role.name || "all warps", "waits " + percent(waits), number(total),
      number(predicted), "", ""]).className = "role";
    const rest = { time: 0, predicted: role.unmatched };
    for (const row of role.rows) {
      if (Math.max(row.time, row.predicted ?? 0) < 0.005 * total) {
        rest.time += row.time;
        if (row.predicted !== null) rest.predicted += row.predicted;
        continue;
      }
      const label = data.labels[row.label];
      const line = addRow("td", ["", brief(label), number(row.time), number(row.predicted),
        percent(row.time), row.visits ? formatTime(row.time / row.visits) : ""]);
      add(line.firstChild, "span", "", "swatch").style.background = label.colour;
      line.firstChild.append(label.title);
      Object.assign(add(line.lastChild, "div", "", "bar").style,
        { width: 100 * row.time / longest + "%", background: label.colour });
      if (row.predicted !== null)
        add(line.lastChild, "div", "", "bar predicted").style.width = 100 * row.predicted / longest + "%";
      Object.assign(line, { label, tabIndex: 0, onclick: () => hold(label),
        onkeydown: (event) => event.key === "Enter" && hold(label),
        onpointerenter: () => point(label), onpointerleave: () => point(null) });
    }
    if (rest.time || rest.predicted)
      addRow("td", ["the rest", "", number(rest.time), number(rest.predicted), percent(rest.time), ""]);
  }
}

function fillSelect(id, names, choose) {
  const select = byId(id);
  select.replaceChildren(...names.map((name) => new Option(name)));
  select.hidden = names.length < 2;
  select.onchange = () => choose(select.selectedIndex);
}

function showLaunch(position) {
  Object.assign(state, { launch: data.launches[position], cta: 0, held: null, pointed: null });
  fillSelect("cta", state.launch.views.at(-1)?.ctas.map((cta) => cta.name) ?? [], (index) => {
    state.cta = index;
    setRange(state.from, state.to - state.from);
  });
  showTotals();
  // The source opens at the longest piece of work.
  const rows = state.launch.roles.flatMap((role) => role.rows).sort((a, b) => b.time - a.time);
  highlight(rows.map((row) => data.labels[row.label]).find((label) => label.kind === "work"));
  setRange(0, Infinity);
  if (location.hash === "#steps") showDetail();
}

for (const [name, value] of data.facts) {
  const fact = add(byId("facts"), "div");
  add(fact, "dt", name);
  add(fact, "dd", value);
}
for (const note of data.notes) add(byId("notes"), "li", note);
assignColours();
for (const kind of new Set(data.labels.map((label) => label.kind))) {
  const entry = add(byId("legend"), "span");
  add(entry, "span", "", "swatch").style.background = theme(kind);
  entry.append(kind);
}
showSource(Object.keys(data.sources)[0]);
byId("source").hidden = shownFile === null;
byId("chart").hidden = byId("totals").hidden = !state.launch;
if (state.launch) {
  fillSelect("launch", data.launches.map((launch) => launch.kernel), showLaunch);
  listenToChart();
  showLaunch(0);
}
