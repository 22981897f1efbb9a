// Sets V8 for a program that runs for seconds and keeps most of what it makes. Its defaults suit a server.
"use strict";
const v8 = require("node:v8");

// The young heap reaches its usual limit in one step, where each doubling would copy all that is in it.
const GROW_AT_ONCE = "--semi-space-growth-factor=16";
// By the major version of Node, since V8 complains of a flag that it does not have. The first flag keeps the optimising
// compiler, which takes a core from the engine and the providers, for code that is several times as hot as usual.
const FLAGS = {
  20: ["--interrupt-budget=500000", GROW_AT_ONCE],
  22: ["--invocation-count-for-turbofan=20000", GROW_AT_ONCE],
  24: ["--invocation-count-for-turbofan=20000", GROW_AT_ONCE],
};
// Node has these compiled, but only for the flags that it was built with. The SDK loads them all, and sets a flag too.
const BUILT_INS = ["child_process", "dns", "http", "http2", "os", "tls", "zlib"];

const nameOf = (flag) => flag.split("=")[0].replaceAll("_", "-");

function tuneV8() {
  for (const name of BUILT_INS) require(`node:${name}`);
  const given = process.execArgv.map(nameOf);
  for (const flag of FLAGS[parseInt(process.versions.node, 10)] ?? []) {
    if (!given.includes(nameOf(flag))) v8.setFlagsFromString(flag);
  }
}

module.exports = { tuneV8 };
