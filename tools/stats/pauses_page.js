// Draws a "pauses" document.
"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const view = { process: 0, zoom: null };

const highest = (items, value) => items.reduce((most, item) => Math.max(most, value(item)), 0);
const spanEnd = span => span.start_ns + span.total_ns;
const durationNs = ns => duration(ns / 1e3);
const pauseColour = pause => pause.kind === "park" ? "park" : "pause";
// A run has the mode of its first process, which the others need not share.
const showsParking = stats =>
    stats.mode === "park" || stats.parked_bytes > 0 || stats.parked_uses > 0;

function section(parent, id, title, keys = {}) {
    const legend = Object.entries(keys).map(
        ([kind, text]) => html("span", { class: `key ${kind}` }, text));
    return parent.appendChild(html("section", { id }, html("h2", {}, title, ...legend)));
}

function drawFigures(parent, figures) {
    parent.append(html("div", { class: "figures" }, ...Object.entries(figures).map(
        ([name, value]) => html("div", {}, html("b", {}, value), name))));
}

const stallParts = {
    stop: "stopping threads", roots: "roots", rescan: "rescans", barrier: "the barrier",
    eviction: "eviction", report: "a report's snapshot", fault: "faults", assist: "assists",
    memory: "waiting for memory",
};
const stallSpan = stall => [stall.start_us * 1e3, (stall.start_us + stall.length_us) * 1e3];
const stalledProcess = () =>
    report.processes.findIndex(process => process.stats.pid === report.longest_stall?.pid);

function describeStall(stall) {
    const parts = Object.entries(stall.parts_us).filter(([, us]) => us >= stall.length_us / 100)
        .sort((a, b) => b[1] - a[1]).map(([part, us]) => `${duration(us)} ${stallParts[part] ?? part}`);
    const owner = report.process_count > 1 && stall.pid ? ` in pid ${stall.pid}` : "";
    return `at ${(stall.start_us / 1e6).toFixed(3)} s${owner}: ${parts.join(", ")}`;
}

function drawLead(parent) {
    const stall = report.longest_stall;
    if (report.warmup_us > 0)
        parent.append(html("p", {}, "The figures about pauses and delays leave out the first " +
                                    `${duration(report.warmup_us)}.`));
    if (!(stall?.length_us > 0))
        return;
    const lead = html("p", { id: "lead" }, html("b", {}, `Longest stall: ${duration(stall.length_us)}`),
                      ` ${describeStall(stall)} `);
    if (stalledProcess() >= 0) {
        const [from, to] = stallSpan(stall), margin = (to - from) / 4;
        lead.appendChild(html("button", {}, "Zoom to it")).onclick =
            () => draw({ process: stalledProcess(), zoom: [Math.max(from - margin, 0), to + margin] });
    }
    parent.append(lead, ...(report.remedies ?? []).map(({ text }) => html("p", { class: "remedy" }, text)));
}

function drawHeader(parent) {
    const barriers = Object.entries(report.cycles_by_barrier).filter(([, count]) => count > 0);
    const facts = [
        duration(report.elapsed_us),
        report.mode && `${report.mode} mode`,
        report.process_count > 1 && `${report.process_count} processes`,
        barriers.map(([name, count]) => `${count} ${name}`).join(" and ") + " cycles",
        report.options,
    ].filter(fact => fact && fact !== " cycles");
    parent.append(html("h1", {}, `Collection pauses of ${report.program}`),
                  html("p", {}, facts.join(" · ")));
    drawLead(parent);
    const warnings = [
        report.advice,
        report.load?.failure,
        report.halted && `The collector halted: ${report.halted}`,
        report.store_fault && `Leaked memory stays in RAM: ${report.store_fault}`,
        ...Object.entries(report.abandoned_by_reason).map(([why, n]) => `${n} abandoned: ${why}`),
    ];
    parent.append(...warnings.filter(Boolean).map(text => html("p", { class: "warning" }, text)));

    const delayed = Object.values(report.delay_us).reduce((sum, delay) => sum + delay.total, 0);
    const figures = {
        "pauses": report.pause_us.count,
        "median": duration(report.pause_us.p50),
        "99th percentile": duration(report.pause_us.p99),
        "longest pause": duration(report.pause_us.max),
        "faults, assists and waits": duration(delayed + report.estimated_fault_us.total),
        "of CPU time in the collector": percent(report.collector_cpu_us / (report.cpu_us || 1)),
        "reclaimed": size(report.reclaimed_bytes),
    };
    drawFigures(parent, figures);
    if (showsParking(report))
        drawFigures(parent, {
            "parked": size(report.parked_bytes),
            "of that evicted": size(report.evicted_bytes),
            "store on disk": size(report.store_bytes),
            "pauses for parking": report.pauses_by_kind.park,
            "uses of parked memory": report.parked_uses,
        });
}

function sizeScale(points, count) {
    const top = 1.05 * highest(points, point => point[1]);
    return linearScale(0, top, size, { count, unit: 1024 ** binaryPower(top / count) });
}

function drawHeap(parent, process, time) {
    const heap = [], live = [], goal = [];
    if (process.cycles[0]?.number === 1)
        heap.push([0, 0]);
    for (const cycle of process.cycles) {
        heap.push([cycle.start_ns, cycle.heap_start_bytes]);
        if (cycle.abandoned)
            continue;
        const left = cycle.heap_end_bytes ?? // Older files lack it.
            Math.max(cycle.heap_peak_bytes - cycle.reclaimed_bytes, 0);
        heap.push([cycle.marked_ns, cycle.heap_peak_bytes], [cycle.end_ns, left]);
        live.push([cycle.marked_ns, cycle.live_bytes]);
        if (goal.length > 0)
            goal.push([cycle.end_ns, goal.at(-1)[1]]);
        if (cycle.goal_bytes !== null)
            goal.push([cycle.end_ns, cycle.goal_bytes]);
    }
    const end = process.stats.elapsed_us * 1e3;
    heap.push([end, process.stats.heap_bytes]);
    if (goal.length > 0)
        goal.push([end, goal.at(-1)[1]]);
    const keys = { heap: "allocated", goal: "goal", live: "live" };
    const scale = sizeScale([...heap, ...goal], 6);
    const chart = new Chart(section(parent, "heap", "Heap", keys), 170, time, scale);
    chart.line("goal", goal);
    chart.line("heap", heap);
    chart.line("live", live);
    return chart;
}

function drawParked(parent, process, time) {
    const readings = [...process.cycles.filter(cycle => Number.isInteger(cycle.parked_bytes)),
                      { ...process.stats, end_ns: process.stats.elapsed_us * 1e3 }];
    const [parked, evicted] = ["parked_bytes", "evicted_bytes"].map(
        key => readings.map(reading => [reading.end_ns, reading[key]]));
    const keys = { parked: "parked", park: "evicted" };
    const chart = new Chart(section(parent, "parked", "Leaks", keys), 110, time,
                            sizeScale(parked, 4));
    chart.line("parked", parked);
    chart.line("park", evicted);
    return chart;
}

function describeCycle(cycle) {
    const outcome = cycle.abandoned ? `abandoned: ${cycle.abandoned}` :
        `${size(cycle.live_bytes)} live, ${size(cycle.reclaimed_bytes)} reclaimed`;
    return `${cycle.minor ? "Minor cycle" : "Cycle"} ${cycle.number} (${cycle.barrier}, ` +
        `${cycle.trigger}): ${durationNs(cycle.end_ns - cycle.start_ns)}, ${outcome}`;
}

const describeDelay = delay => `${delay.kind}: ${durationNs(delay.total_ns)}`;
const describePause = pause => `${pause.kind} pause: ${durationNs(pause.total_ns)} (` +
    `stop ${durationNs(pause.stop_ns)}, roots ${durationNs(pause.roots_ns)}, ` +
    `rescan ${durationNs(pause.rescan_ns)})`;

function drawPhases(parent, shown, time, { longest_stall: stall, warmup_us }) {
    const keys = {
        ...stall?.length_us > 0 && { longest: "longest stall" },
        ...warmup_us > 0 && { warmup: "left out" },
    };
    const lanes = ["delayed", "paused", "sweep", "mark"];
    const chart = new Chart(section(parent, "phases", "Phases", keys), 96, time, bandScale(lanes));
    if (keys.warmup)
        chart.band("warmup", 0, warmup_us * 1e3, "Left out of the figures");
    if (keys.longest)
        chart.band("longest", ...stallSpan(stall), `${duration(stall.length_us)} ${describeStall(stall)}`);
    for (const cycle of shown.cycles) {
        const tip = describeCycle(cycle);
        chart.span(cycle.abandoned ? "abandoned" : "mark", cycle.start_ns, cycle.marked_ns, 3, tip);
        if (!cycle.abandoned)
            chart.span("sweep", cycle.marked_ns, cycle.end_ns, 2, tip);
    }
    for (const pause of shown.pauses)
        chart.span(pauseColour(pause), pause.start_ns, spanEnd(pause), 1, describePause(pause));
    for (const delay of shown.delays)
        chart.span("delay", delay.start_ns, spanEnd(delay), 0, describeDelay(delay));
    return chart;
}

function drawStalls(parent, shown, time) {
    const us = span => Math.max(span.total_ns / 1e3, 10);
    const scale = logScale(10, highest([...shown.pauses, ...shown.delays, { total_ns: 0 }], us),
                           duration);
    const keys = {
        pause: "pause",
        ...report.pauses_by_kind?.park > 0 && { park: "pause for parking" },
        delay: "assist, wait or slow fault",
    };
    const chart = new Chart(section(parent, "stalls", "Each pause and delay", keys), 120, time, scale);
    for (const delay of shown.delays)
        chart.dot("delay", delay.start_ns, us(delay), describeDelay(delay));
    for (const pause of shown.pauses)
        chart.dot(pauseColour(pause), pause.start_ns, us(pause), describePause(pause));
    return chart;
}

function drawTimelineControls(parent, process) {
    const note = html("p", {}, "Drag across a timeline to zoom in; double-click to zoom out.");
    const { cycles, abandoned_cycles, pause_us, delay_us } = process.stats;
    if (process.pauses.length < pause_us.count || process.cycles.length < cycles + abandoned_cycles ||
        process.delays.length < delay_us.assist.count + delay_us.memory.count)
        note.append(" Timelines hold the latest events; the other figures cover the whole run.");
    if (report.processes.length > 1) {
        const choice = html("select", { "aria-label": "Process" }, ...report.processes.map(
            ({ stats }) => html("option", {}, `${stats.program} (pid ${stats.pid})`)));
        choice.selectedIndex = view.process;
        choice.onchange = () => draw({ process: choice.selectedIndex, zoom: null });
        note.prepend(choice);
    }
    parent.append(note);
}

function drawTimelines(parent) {
    const process = report.processes[view.process];
    const first = process.cycles[0];
    const start = report.duration_us ? report.warmup_us * 1e3 : first?.number > 1 ? first.start_ns : 0;
    const [from, to] = view.zoom ?? [start, process.stats.elapsed_us * 1e3];
    const time = linearScale(from, to, ns => `${Number((ns / 1e9).toFixed(6))} s`, { count: 10 });
    const inView = (items, end) => items.filter(item => item.start_ns <= to && end(item) >= from);
    const shown = {
        cycles: inView(process.cycles, cycle => cycle.end_ns),
        pauses: inView(process.pauses, spanEnd),
        delays: inView(process.delays, spanEnd),
    };
    const box = parent.appendChild(html("div", { class: "timeline" }));
    box.ondblclick = () => draw({ zoom: null });
    const charts = [drawHeap(box, process, time),
                    ...process.stats.parked_bytes > 0 ? [drawParked(box, process, time)] : [],
                    drawPhases(box, shown, time, process.stats), drawStalls(box, shown, time)];
    for (const chart of charts)
        chart.onDrag((...shares) => draw({ zoom: shares.map(share => from + share * (to - from)) }));
    drawTimelineControls(box, process);
}

function drawHistogram(box) {
    const filled = report.pause_histogram.map(band => band.count > 0);
    const bands = report.pause_histogram.slice(Math.max(filled.indexOf(true) - 1, 0),
                                               filled.lastIndexOf(true) + 2);
    const names = bands.map(band => band.up_to_us === null ? "longer" : duration(band.up_to_us));
    const top = 1.05 * highest(bands, band => band.count);
    const chart = new Chart(box, 160, bandScale(names), linearScale(0, top, String, { whole: true }));
    bands.forEach((band, i) => chart.column("pause", i, band.count, `${band.count} pauses`));
}

function drawUtilisation(box) {
    const windows = logScale(report.mmu[0].window_us, report.mmu.at(-1).window_us, duration);
    const chart = new Chart(box, 160, windows, linearScale(0, 1, percent, { count: 5 }));
    for (const [kind, curve] of [["delay", report.mmu_with_delays], ["pause", report.mmu]]) {
        chart.line(kind, curve.map(point => [point.window_us, point.utilisation]));
        for (const { window_us, utilisation } of curve)
            chart.dot(kind, window_us, utilisation,
                      `${percent(utilisation)} of the worst ${duration(window_us)}`);
    }
}

function drawTable(parent) {
    const columns = { p50: "p50", p90: "p90", p99: "p99", p999: "p99.9", max: "max", total: "total" };
    const rows = {
        "Pauses": report.pause_us,
        "    time to stop": report.pause_parts_us.stop,
        "    roots": report.pause_parts_us.roots,
        "    rescan": report.pause_parts_us.rescan,
        "Faults, timed": report.delay_us.fault,
        "Faults, estimate": report.estimated_fault_us,
        "Assists": report.delay_us.assist,
        "Memory waits": report.delay_us.memory,
    };
    const row = (tag, cells) => html("tr", {}, ...cells.map(cell => html(tag, {}, cell)));
    const times = figures => Object.keys(columns).map(
        key => figures.count > 0 && key in figures ? duration(figures[key]) : "–");
    parent.append(html("table", {}, row("th", ["", "count", ...Object.values(columns)]),
        ...Object.entries(rows).map(
            ([name, figures]) => row("td", [name, figures.count, ...times(figures)]))));
}

function draw(change) {
    Object.assign(view, change);
    const main = document.querySelector("main");
    const scrolled = window.scrollY;
    main.replaceChildren();
    drawHeader(main);
    if (report.pause_us.count === 0 && !(report.longest_stall?.length_us > 0))
        return;
    drawTimelines(main);
    const pair = main.appendChild(html("div", { class: "pair" }));
    const histogram = section(pair, "histogram", "Pauses up to each length");
    const utilisation = section(pair, "utilisation", "Minimum mutator utilisation",
                                { pause: "pauses alone", delay: "with timed delays" });
    drawHistogram(histogram);
    drawUtilisation(utilisation);
    drawTable(main);
    window.scrollTo(0, scrolled);
}

document.title = `gleaner pauses: ${report.program}`;
window.onresize = () => draw({});
const firstPaused = report.processes.findIndex(process => process.pauses.length > 0);
draw({ process: stalledProcess() >= 0 ? stalledProcess() : Math.max(firstPaused, 0) });
