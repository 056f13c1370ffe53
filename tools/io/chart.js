// Scales, axes and marks in SVG. Text only ever goes in as text nodes.
"use strict";

function fill(node, attributes, children) {
    for (const [name, value] of Object.entries(attributes))
        node.setAttribute(name, value);
    node.append(...children);
    return node;
}

const html = (tag, attributes, ...children) =>
    fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
    fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const rounded = value => String(Number(value.toPrecision(3)));
const percent = share => `${Number((100 * share).toFixed(1))}%`;

function duration(us) {
    if (us < 999.5)
        return `${rounded(us)} µs`;
    return us < 999500 ? `${rounded(us / 1e3)} ms` : `${rounded(us / 1e6)} s`;
}

const binaryPower = bytes => Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));

function size(bytes) {
    const power = binaryPower(bytes);
    return `${rounded(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// A scale has `share`, which maps a value to 0..1, the `ticks` to draw, and a `label` for each.
function linearScale(low, high, label, { count = 4, unit = 1, whole = false } = {}) {
    const rough = Math.max((high - low) / count / unit, whole ? 1 : 1e-9);
    const decade = 10 ** Math.floor(Math.log10(rough));
    const step = unit * decade * [1, 2, 5, 10].find(factor => factor * decade >= rough);
    const first = Math.ceil(low / step);
    const length = Math.floor(high / step + 1e-9) - first + 1;
    const ticks = Array.from({ length }, (_, i) => (first + i) * step);
    return { share: value => (value - low) / (high - low || 1), ticks, label };
}

function logScale(low, high, label) {
    const first = Math.floor(Math.log10(low));
    const last = Math.max(Math.ceil(Math.log10(high)), first + 1);
    const ticks = Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
    return { share: value => (Math.log10(value) - first) / (last - first), ticks, label };
}

function bandScale(names) {
    const ticks = names.map((_, i) => i);
    return { share: i => (i + 0.5) / names.length, ticks, label: i => names[i], banded: true };
}

class Chart {
    static margin = { left: 64, right: 24, top: 8, bottom: 20 };

    constructor(parent, height, xScale, yScale) {
        const { left, right, top, bottom } = Chart.margin;
        const width = parent.clientWidth;
        this.width = width - left - right;
        this.height = height - top - bottom;
        this.x = value => xScale.share(value) * this.width;
        this.y = value => (1 - yScale.share(value)) * this.height;
        this.root = svg("svg", { viewBox: `${-left} ${-top} ${width} ${height}`, role: "img" });
        this.drawAxes(xScale, yScale);
        // A nested svg clips what a zoom pushes out of the plot.
        const padded = { x: -4, y: -4, width: this.width + 8, height: this.height + 8 };
        this.plot = svg("svg", { ...padded, viewBox: Object.values(padded).join(" ") });
        this.root.append(this.plot);
        parent.append(this.root);
    }

    drawAxes(xScale, yScale) {
        for (const tick of xScale.ticks) {
            const x = this.x(tick);
            if (!xScale.banded)
                this.root.append(svg("line", { class: "grid", x1: x, x2: x, y2: this.height }));
            this.root.append(svg("text", { x, y: this.height + 15, "text-anchor": "middle" },
                                 xScale.label(tick)));
        }
        for (const tick of yScale.ticks) {
            const y = this.y(tick);
            if (!yScale.banded)
                this.root.append(svg("line", { class: "grid", x2: this.width, y1: y, y2: y }));
            this.root.append(svg("text", { x: -8, y: y + 4, "text-anchor": "end" },
                                 yScale.label(tick)));
        }
    }

    line(kind, points) {
        const pairs = points.map(([x, y]) => `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`);
        this.plot.append(svg("polyline", { class: `line ${kind}`, points: pairs.join(" ") }));
    }

    solid(tag, kind, attributes, tip) {
        this.plot.append(svg(tag, { class: `solid ${kind}`, ...attributes }, svg("title", {}, tip)));
    }

    dot(kind, x, y, tip) {
        this.solid("circle", kind, { cx: this.x(x), cy: this.y(y), r: 2.5 }, tip);
    }

    span(kind, from, to, lane, tip) {
        const width = Math.max(this.x(to) - this.x(from), 1);
        this.solid("rect", kind, { x: this.x(from), y: this.y(lane) - 6, width, height: 12 }, tip);
    }

    band(kind, from, to, tip) {
        const width = Math.max(this.x(to) - this.x(from), 3);
        this.solid("rect", kind, { x: this.x(from), width, height: this.height }, tip);
    }

    column(kind, band, value, tip) {
        const width = Math.min(0.7 * (this.x(1) - this.x(0)), 56);
        const height = value > 0 ? Math.max(this.height - this.y(value), 2) : 0;
        const x = this.x(band) - width / 2;
        this.solid("rect", kind, { x, y: this.height - height, width, height }, tip);
    }

    // Calls `chosen` with both ends of a drag, as shares of the width.
    onDrag(chosen) {
        const shareAt = event => {
            const x = event.clientX - this.root.getBoundingClientRect().left - Chart.margin.left;
            return Math.min(Math.max(x / this.width, 0), 1);
        };
        const box = svg("rect", { class: "selection", width: 0, height: this.height });
        this.root.append(box);
        let anchor = null;
        const ends = event => [anchor, shareAt(event)].sort((a, b) => a - b);
        this.root.onpointerdown = event => anchor = shareAt(event);
        this.root.onpointermove = event => {
            if (anchor === null)
                return;
            const [from, to] = ends(event);
            fill(box, { x: from * this.width, width: (to - from) * this.width }, []);
        };
        this.root.onpointerup = this.root.onpointerleave = event => {
            const [from, to] = anchor === null ? [0, 0] : ends(event);
            anchor = null;
            box.setAttribute("width", 0);
            if ((to - from) * this.width > 4)
                chosen(from, to);
        };
    }
}
