// Plumb has Node load this before the Pulumi SDK.
//
// The SDK prints an uncaught error in colour. Colouring a frame such as `node_modules/@pulumi/resource.ts`, which
// its source maps give, sends Node 20.20 into a loop that ends only when a string of 512 MB overflows.
// Plumb shows messages as plain text, so errors need no colours.
"use strict";
const util = require("node:util");

util.inspect = new Proxy(util.inspect, {
  apply(inspect, self, [value, ...rest]) {
    const isColouredError = value instanceof Error && rest[0]?.colors;
    return isColouredError ? inspect(value, { ...rest[0], colors: false }) : inspect(value, ...rest);
  },
});
