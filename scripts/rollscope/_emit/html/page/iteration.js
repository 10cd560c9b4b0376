// The panel of the picked iteration. Its detail is unpacked only when it is shown.

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function showFigures(iteration) {
  fillFigures("iteration-figures", [
    [words.duration, seconds(iteration.duration_s)],
    [words.trajectories, number(iteration.trajectories || null)],
    [words.requests, number(iteration.requests)],
    [words.tail_share, percent(iteration.tail_share)],
    [words.waiting_share, percent(iteration.waiting_share)],
    [words.rollout_share, percent(iteration.rollout_share)],
    [words.mean_reward, number(iteration.mean_reward, 2)],
  ]);
  byId("trace").href = byId("trace").textContent = iteration.trace;
}

function showWhatIfs({ duration_s, what_if_s, no_queue_floor_s }) {
  const rows = Object.entries(what_if_s ?? {})
    .filter(([, estimate]) => estimate != null)
    .sort(([, first], [, second]) => first - second)
    .map(([name, estimate]) => {
      const saving = Math.max(0, duration_s - estimate);
      const label = [run.what_ifs[name]];
      if (name === "no_queue" && no_queue_floor_s != null) {
        label.push(element("div", { className: "note" }, `${words.lower_bound}: ${seconds(no_queue_floor_s)}`));
      }
      return [label, seconds(estimate), seconds(saving), meter(saving / duration_s || 0)];
    });
  byId("what-if-card").hidden = !rows.length;
  fillTable("what-ifs", [words.change, words.duration, words.saving, ""], rows);
}

function showSlowest(iteration, detail) {
  const { slowest, of_trajectories } = detail;
  const unit = of_trajectories ? "trajectories" : "requests";
  byId("completion-title").textContent = words[`completion_${unit}`];
  byId("slowest-title").textContent = words[`slowest_${unit}`];
  draw("completion", completionChart(detail));
  byId("timeline").parentElement.style.height = `${80 + 28 * slowest.length}px`;
  draw("timeline", timelineChart(detail));
  fillTable(
    "slowest",
    ["ID", words.ended_at, words.steps, words.output_tokens, words.terminal_reason],
    slowest.map((row) => [
      [element("code", {}, row.id), row.id === iteration.critical_app_id ? ` · ${words.critical}` : ""],
      seconds(row.end_s),
      number(row.steps),
      number(row.output_tokens),
      row.terminal_reason ?? UNKNOWN,
    ]),
  );
  byId("explain").hidden = !of_trajectories;
  byId("explain-command").textContent = `rollscope explain OUT_DIR ${iteration.explain_options}`;
}

function showEngines(detail) {
  const { load, load_is_of_calls } = detail;
  const hasQueues = load.some(({ queued }) => queued.some(Boolean));
  byId("engines-card").hidden = !load.length;
  byId("queued-plot").hidden = !hasQueues;
  byId("running-title").textContent = load_is_of_calls ? words.calls_in_flight : words.running;
  const charts = ["running", "queued"].map((level) => draw(level, loadChart(detail, level)));
  const lines = fillTable(
    "engines",
    [words.engine, words.requests, words.output_tokens, words.idle_share, words.idle_from, words.preemptions,
      words.slowdown],
    load.map((engine, index) => [
      [swatch(engineColor(index)), element("code", {}, engine.address)],
      number(engine.requests),
      number(engine.output_tokens),
      percent(engine.idle_share),
      seconds(engine.idle_from_s),
      number(engine.preemptions),
      engine.slowdown == null ? UNKNOWN : `${number(engine.slowdown, 2)}×`,
    ]),
  );
  lines.forEach((line, index) => (line.onpointerenter = () => charts.forEach((chart) => singleOut(chart, index))));
  byId("engines").onpointerleave = () => charts.forEach((chart) => singleOut(chart));
}

function showIteration(iteration, detail) {
  showFigures(iteration);
  showWhatIfs(iteration);
  byId("left-out").hidden = iteration.detail != null;
  for (const card of document.querySelectorAll(".of-detail")) card.hidden = !detail;
  if (detail) {
    showSlowest(iteration, detail);
    showEngines(detail);
  }
  byId("iteration").dataset.shown = iteration.key;
}
