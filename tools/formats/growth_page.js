// Names come from the program under test: they reach the page as text nodes, never as markup.
const { processes } = JSON.parse(document.getElementById("data").textContent);
const DRAWN = 8;
const inBytes = series => series.kind !== "thread" && series.kind !== "descriptor";
const nameOf = process => `${process.command || process.program} (pid ${process.pid})`;
const key = (i, text) => html("span", { class: `key c${i}` }, text);

function elapsed(seconds) {
    const [length, unit] = [[86400, "d"], [3600, "h"], [60, "min"]]
        .find(([length]) => seconds >= 2 * length) ?? [1, "s"];
    return { length, label: value => `${rounded(value / length)} ${unit}` };
}

function draw(parent, moments, lines) {
    const times = moments.map(moment => (moment.time_ms - moments[0].time_ms) / 1000);
    const span = Math.max(times.at(-1), 0.001);
    const { length, label } = elapsed(span);
    const highest = Math.max(1, ...lines.flatMap(line => line.values));
    const chart = new Chart(parent, 220, linearScale(0, span, label, { count: 8, unit: length }),
                            linearScale(0, highest, size, { unit: 1024 ** binaryPower(highest) }));
    moments.forEach((moment, at) => {
        if (moment.cause === "no_memory")
            chart.band("failure", times[at] - 2 * span / chart.width, times[at], "The kernel refused memory");
    });
    lines.forEach((line, i) => {
        const points = times.map((time, at) => [time, line.values[at]]).filter(([, y]) => y !== null);
        chart.line(`c${i}`, points);
        for (const [x, y] of points)
            chart.dot(`c${i}`, x, y, `${line.site}: ${size(y)} after ${label(x)}`);
    });
}

function row(series, colour) {
    const figure = value => inBytes(series) ? size(value) : value.toLocaleString("en-US");
    const stack = html("ol", { start: 0 }, ...series.stack.map(frame => html("li", {}, frame)));
    return html("tr", {},
        html("td", { class: "number" }, (series.growth < 0 ? "-" : "+") + figure(Math.abs(series.growth))),
        html("td", { class: "number" }, figure(series.values.findLast(value => value !== null) ?? 0)),
        html("td", { class: "kind" }, key(colour, series.kind)),
        html("td", {}, html("details", {}, html("summary", {}, series.site), stack)));
}

function show(process, view) {
    const { moments, series } = process;
    const totals = ["resident", "live", "leaked"].map(
        site => ({ site, values: moments.map(moment => moment[site] ?? null) }));
    const drawn = series.filter(inBytes).slice(0, DRAWN);
    const failed = moments.some(moment => moment.cause === "no_memory");
    document.title = `Growth of ${nameOf(process)}`;
    view.replaceChildren(
        html("h1", {}, document.title),
        html("p", {}, `${moments.length} reports from ${new Date(moments[0].time_ms).toUTCString()} on.`,
             failed ? " A red bar marks where the kernel refused memory." : ""),
        html("h2", {}, "In all", ...totals.map((line, i) => key(i, line.site))));
    draw(view, moments, totals);
    view.append(html("h2", {}, "The stacks that grew most"));
    draw(view, moments, drawn);
    const heads = ["Growth", "At the end", "Kind", "Made in"].map(
        (title, i) => html("th", { class: i < 2 ? "number" : "" }, title));
    view.append(html("table", {}, html("thead", {}, html("tr", {}, ...heads)),
                     html("tbody", {}, ...series.map(one => row(one, drawn.indexOf(one))))));
}

const view = html("div", {});
const choice = html("select", { "aria-label": "Process" },
                    ...processes.map(process => html("option", {}, nameOf(process))));
choice.hidden = processes.length < 2;
choice.onchange = () => show(processes[choice.selectedIndex], view);
document.querySelector("main").append(choice, view);
choice.onchange();
