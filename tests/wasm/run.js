// Runs host.rs, built for wasm32. It is given nothing but a way to print its panic.
const assert = require("node:assert");
const fs = require("node:fs");

const print = (at, length) => console.error(Buffer.from(host.memory.buffer, at, length).toString());
const code = new WebAssembly.Module(fs.readFileSync(process.argv[2]));
const host = new WebAssembly.Instance(code, { test: { print } }).exports;
assert.strictEqual(host.run(), 30);
console.log("wasm32: no panic");
