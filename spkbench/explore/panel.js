// The browser's half of panel.py.

const FORMATS = ["SVG", "PNG", "PDF"];
const DISCONNECTED = "The kernel has stopped or restarted. To go on, choose Run ▸ Run All Cells.";

// All the panels of a page share one copy of plotly.js.
function plotlyFrom(library) {
  if (!globalThis.spkbenchPlotly) {
    const module = { exports: {} };
    new Function("module", "exports", "define", new TextDecoder().decode(library.get("code")))(module, module.exports);
    globalThis.spkbenchPlotly = module.exports;
  }
  return globalThis.spkbenchPlotly;
}

// The plot gives up as much as a quarter of its size while the text keeps its own. After that, all is scaled down.
function fitted({ width, height, margin }, room) {
  const { l = 70, r = 20, t = 45, b = 55 } = margin ?? {};
  const share = Math.min(Math.max((width - room) / Math.max(width - l - r, 1), 0), 0.25);
  const size = { width: Math.round(width - share * (width - l - r)), height: Math.round(height - share * (height - t - b)) };
  return [size, Math.min(room / size.width, 1)];
}

// A ring round the point whose customdata is `selected`, or a frame round that cell of a heat map.
function markSelected(data, layout, selected) {
  const place = (list) => list.findIndex((each) => JSON.stringify(each) === JSON.stringify(selected));
  for (const trace of data) {
    if (selected === null || !Array.isArray(trace.customdata)) continue;
    if (trace.type === "heatmap") {
      const row = trace.customdata.findIndex((cells) => place(cells) >= 0);
      if (row < 0) continue;
      const column = place(trace.customdata[row]);
      const frame = { x0: column - 0.5, x1: column + 0.5, y0: row - 0.5, y1: row + 0.5 };
      (layout.shapes ??= []).push({ type: "rect", ...frame, line: { color: "#222", width: 3 } });
    } else if (place(trace.customdata) >= 0) {
      const axes = [..."xyz"].filter((axis) => trace[axis]);
      const at = axes.map((axis) => [axis, [valuesOf(trace[axis])[place(trace.customdata)]]]);
      const marker = { symbol: "circle-open", size: axes.length > 2 ? 11 : 18, color: "#222", line: { width: 2.5 } };
      const quiet = { name: "selected", mode: "markers", hoverinfo: "skip", showlegend: false };
      return data.push({ type: trace.type, ...Object.fromEntries(at), marker, ...quiet });
    }
  }
}

function valuesOf(array) {
  if (!array.bdata) return array;
  const Typed = { f4: Float32Array, f8: Float64Array }[array.dtype];
  return Typed ? new Typed(Uint8Array.from(atob(array.bdata), (letter) => letter.charCodeAt(0)).buffer) : [];
}

// In 3-D, a trace that ignores the pointer still hides the points near it from the pointer. plotly has no setting for it.
function letClicksThrough(plot) {
  for (const trace of Object.values(plot._fullLayout.scene?._scene?.traces ?? {}))
    if (trace.data?.hoverinfo === "skip")
      for (const part of [trace.linePlot, trace.scatterPlot]) if (part) part.drawPick = () => {};
}

// Where "Save Widget State" is on, JupyterLab copies every widget into the notebook. Ours would bring clips and names
// with them, and on opening would hide the pictures that stand in for them, without being able to draw.
function keepOutOfMetadata(manager) {
  manager.get_state_sync = (...given) => {
    const saved = Object.getPrototypeOf(manager).get_state_sync.apply(manager, given);
    const drop = (id) => {
      const text = JSON.stringify(saved.state[id]?.state ?? {});
      delete saved.state[id];
      for (const [, part] of text.matchAll(/(?:IPY_MODEL_|"_library":")(\w+)/g)) drop(part);
    };
    for (const [id, { state }] of Object.entries(saved.state))
      if (state._dom_classes?.some((name) => name.startsWith("spk-"))) drop(id);
    return saved;
  };
}

// From the title and the marks under it.
function fileName(plot, format) {
  const words = [...plot.querySelectorAll(".gtitle, .gtitle-subtitle")].map((each) => each.textContent).join(" ");
  return `${(words.toLowerCase().replace(/['’]/g, "").match(/[\p{L}\p{N}]+/gu) ?? ["figure"]).join("-").slice(0, 120)}.${format}`;
}

function download(address, name) {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}

async function render({ model, el }) {
  el.classList.add("spk-panel");
  el.innerHTML = `<div class="spk-content"><div class="spk-frame"><div></div></div>
      <div class="tex2jax_ignore mathjax_ignore"></div></div>
    <div class="spk-save" hidden><span></span> Save as ${FORMATS.map((each) => `<button>${each}</button>`).join("")}</div>
    <div class="spk-status" role="status"><span></span><progress max="1"></progress></div>`;
  const [frame, text] = el.querySelector(".spk-content").children;
  const [label, bar] = el.querySelector(".spk-status").children;
  const plot = frame.firstElementChild, saving = el.querySelector(".spk-save");
  const [remark, ...buttons] = saving.children;
  const manager = model.widget_manager, kernel = manager.kernel;
  const library = await manager.get_model(model.get("_library"));
  keepOutOfMetadata(manager);
  let controls = [], Plotly, natural, hovered, pressed, drawn = {}, written = "", revision = 0, drawing = false, restarted = false;

  const connected = () => !restarted && library.comm_live;
  const wanted = () => ({ source: model.get("_figure"), selected: model.get("selected"), room: el.clientWidth });

  // The kernel's "current" holds only if it has heard where the controls are, and its figure is on the screen.
  function stateAndStatus() {
    if (!connected() && el.closest(".spk-explorer")) return ["disconnected", DISCONNECTED];
    if (model.get("state") !== "current") return [model.get("state"), model.get("status")];
    const unheard = (each) => model.get("_follows")[each.model_id] !== each.get(each.has("_options_labels") ? "index" : "value");
    if (controls.some(unheard)) return ["stale", "Waiting for the kernel"];
    return (drawn.source ?? "") === model.get("_figure") ? ["current", ""] : ["stale", "Drawing"];
  }

  function mark() {
    const [state, status] = stateAndStatus();
    el.dataset.state = state;
    const dead = ["disconnected", "replaced"].includes(state);
    for (const control of el.closest(".spk-explorer")?.querySelectorAll(".spk-control") ?? []) control.inert = dead;
    label.textContent = (state !== "current" && (drawn.source || written) ? "Out of date. " : "") + status;
    bar.hidden = state !== "stale";
    if (model.get("progress") === null) bar.removeAttribute("value");
    else bar.value = model.get("progress");
    saving.hidden = !drawn.source;
    for (const button of buttons) button.disabled = state !== "current" || (button.textContent === "PDF" && !connected());
  }

  async function draw() {
    if (written !== model.get("_html")) text.innerHTML = written = model.get("_html");
    mark();
    const next = wanted();
    // While it is hidden, as after a reload, text measures nothing and plotly would pile it up.
    if (drawing || !next.room || Object.keys(next).every((key) => next[key] === drawn[key])) return;
    drawing = true;
    try {
      if (next.source) await drawFigure(next);
      else if (drawn.source) Plotly.purge(plot), frame.removeAttribute("style");
      drawn = next;
    } catch (error) {
      el.dataset.state = "failed";
      label.textContent = `The browser could not draw this figure: ${error.message ?? error}`;
      return;
    } finally {
      drawing = false;
    }
    draw();
  }

  async function drawFigure({ source, selected, room }) {
    Plotly ??= plotlyFrom(library);
    const { data, layout = {} } = JSON.parse(source);
    natural = { width: layout.width ?? 800, height: layout.height ?? 500 };
    const [size, scale] = fitted({ ...layout, ...natural }, room);
    markSelected(data, layout, selected);
    frame.style.height = `${size.height * scale}px`;
    plot.style.cssText = `width: ${size.width}px; transform: scale(${scale}); transform-origin: 0 0`;
    if (source !== drawn.source) revision++; // the reader's zoom outlives a click or a new size
    await Plotly.react(plot, data, { uirevision: revision, ...layout, ...size }, model.get("_config"));
    frame.classList.toggle("spk-white", ["white", "rgb(255, 255, 255)"].includes(plot._fullLayout.paper_bgcolor));
    letClicksThrough(plot);
    for (const name of ["plotly_click", "plotly_hover", "plotly_unhover"]) plot.removeAllListeners(name);
    plot.on("plotly_click", ({ points }) => layout.scene || click(points[0]));
    plot.on("plotly_hover", ({ points }) => (hovered = points[0]));
    plot.on("plotly_unhover", () => (hovered = undefined));
  }

  function click(point) {
    if (point?.customdata !== undefined && connected()) model.send({ kind: "click", point: point.customdata });
  }

  // In 3-D, plotly misses a click that is over between two frames, and takes the start of a drag for one.
  plot.addEventListener("pointerdown", (event) => (pressed = event), true);
  plot.addEventListener("pointerup", async ({ x, y, target }) => {
    if (!plot.layout?.scene || target.tagName !== "CANVAS" || Math.hypot(x - pressed?.x, y - pressed?.y) > 4) return;
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    click(hovered);
  }, true);

  // As it is zoomed and turned, on white: a picture at its full size, and a PDF laid out for print.
  async function save(format) {
    if (format !== "pdf")
      return download(await Plotly.toImage(plot, { format, ...natural, scale: format === "png" ? 3 : 1 }), fileName(plot, format));
    remark.textContent = "Drawing the PDF…";
    const zoom = plot.layout.scene?.camera ? { scene: { camera: plot.layout.scene.camera } } : {};
    for (const [name, axis] of Object.entries(plot.layout))
      if (/^[xy]axis/.test(name) && axis.autorange === false) zoom[name] = { range: axis.range, autorange: false };
    model.send({ kind: "pdf", zoom, visible: plot.data.map((trace) => trace.visible ?? true) });
  }
  for (const button of buttons) button.onclick = () => save(button.textContent.toLowerCase());
  model.on("msg:custom", ({ error }, [pdf]) => {
    if (!remark.textContent) return; // another view asked for it
    remark.textContent = error ?? "";
    if (pdf) download(URL.createObjectURL(new Blob([pdf], { type: "application/pdf" })), fileName(plot, "pdf"));
  });

  function kernelChanged() {
    restarted ||= kernel.isDisposed || ["restarting", "autorestarting", "dead"].includes(kernel.status);
    mark();
  }
  const signals = kernel ? [kernel.statusChanged, kernel.disposed] : [];
  for (const signal of signals) signal.connect(kernelChanged);
  async function follow() {
    controls = await Promise.all(Object.keys(model.get("_follows")).map((id) => manager.get_model(id)));
    for (const each of controls) each.off(null, mark).on("change", mark);
    mark();
  }
  await follow();
  library.on("comm_live_update", mark);
  model.on("change:_follows", follow);
  for (const name of ["_figure", "_html", "selected", "state", "status", "progress"])
    model.on(`change:${name}`, draw);
  const sizes = new ResizeObserver(() => requestAnimationFrame(draw));
  sizes.observe(el);
  draw();
  return () => {
    sizes.disconnect();
    for (const signal of signals) signal.disconnect(kernelChanged);
    for (const each of [library, ...controls]) each.off(null, mark);
    Plotly?.purge(plot);
  };
}

export default { render };
