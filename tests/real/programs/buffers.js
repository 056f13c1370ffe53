// Compresses on libuv's threads and builds objects on a worker, while V8 compiles and collects.
const { createHash } = require("crypto");
const { promisify } = require("util");
const { Worker, isMainThread, parentPort } = require("worker_threads");
const zlib = require("zlib");

async function digestOfRounds() {
  const digest = createHash("sha256");
  for (let round = 0; round < 30; round++) {
    const records = Array.from({ length: 10000 }, (_, id) => ({ id, name: `user${id * round}` }));
    const packed = await promisify(zlib.gzip)(JSON.stringify(records));
    const text = (await promisify(zlib.gunzip)(packed)).toString();
    digest.update(JSON.parse(text).map((r) => r.name.replace(/\d$/, "x")).join());
  }
  return digest.digest("hex");
}

if (isMainThread) {
  const theirs = new Promise((resolve) => new Worker(__filename).on("message", resolve));
  Promise.all([digestOfRounds(), theirs]).then((digests) => console.log(digests.join(" ")));
} else {
  digestOfRounds().then((digest) => parentPort.postMessage(digest));
}
