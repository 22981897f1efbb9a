// Plumb has Node load this before the Pulumi SDK.
"use strict";
const Module = require("node:module");
const util = require("node:util");

// The SDK prints an uncaught error in colour. Colouring a frame such as `node_modules/@pulumi/resource.ts`, which
// its source maps give, sends Node 20.20 into a loop that ends only when a string of 512 MB overflows.
// Plumb shows messages as plain text, so errors need no colours.
util.inspect = new Proxy(util.inspect, {
  apply(inspect, self, [value, ...rest]) {
    const isColouredError = value instanceof Error && rest[0]?.colors;
    return isColouredError ? inspect(value, { ...rest[0], colors: false }) : inspect(value, ...rest);
  },
});

// The SDK sends several debug messages for each resource, each in a request of its own.
if (process.env.PLUMB_NODEJS_NO_DEBUG) {
  const load = Module.prototype.load;
  Module.prototype.load = function (file) {
    load.call(this, file);
    if (file.endsWith("/@pulumi/pulumi/log/index.js")) {
      this.exports.debug = async () => {};
    }
  };
}
