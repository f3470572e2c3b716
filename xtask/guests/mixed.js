// Hot functions that get optimized and deoptimized, garbage, regular expressions and a worker.
const { Worker } = require("node:worker_threads");

let seed = 1;
const random = () => (seed = (Math.imul(seed, 1103515245) + 12345) >>> 1);

const tree = (depth) => (depth ? { left: tree(depth - 1), right: tree(depth - 1) } : null);
const size = (node) => (node ? 1 + size(node.left) + size(node.right) : 0);
let nodes = 0;
for (let round = 0; round < 40; round++) nodes += size(tree(14));
console.log("nodes", nodes);

const add = (a, b) => a + b;
for (const step of [1, 0.5, 1n]) {
  let sum = step;
  for (let i = 0; i < 1e6; i++) sum = add(sum, step);
  console.log("sum", sum);
}

const counts = new Map();
const text = Array.from({ length: 60000 }, () => (random() % 5000).toString(36)).join(" ");
for (const [word] of text.matchAll(/[a-z]\w*/g)) counts.set(word, (counts.get(word) ?? 0) + 1);
const ranked = JSON.parse(JSON.stringify([...counts])).sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1));
console.log("words", ranked.length, ranked[0]);

const primes = `
  const composite = new Uint8Array(3e6);
  let count = 0;
  for (let n = 2; n < composite.length; n++)
    if (!composite[n]) for (let m = (count++, 2 * n); m < composite.length; m += n) composite[m] = 1;
  require("node:worker_threads").parentPort.postMessage(count);`;
new Worker(primes, { eval: true }).on("message", (count) => console.log("primes", count));
