// How the launcher changes code that is not its own.
"use strict";

const hasSigns = (code, signs) => typeof code === "function" && signs.every((sign) => String(code).includes(sign));

// Puts `wrapper` around a function, if the function's source has all the `signs` that the wrapper relies on.
function wrap(owner, name, signs, wrapper) {
  const fits = hasSigns(owner?.[name], signs);
  if (fits) owner[name] = new Proxy(owner[name], { apply: wrapper });
  return fits;
}

// The frames of the stack under the function `below`, without the cost of putting them into words.
function callers(below, limit) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const trace = {};
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: limit });
  Error.captureStackTrace(trace, below);
  const frames = trace.stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return frames;
}

// Stands in for a module, and loads it when it is first used. Members that are `known` do not load it.
function lazy(load, known = {}) {
  let loaded;
  const real = () => (loaded ??= load());
  const get = (_, key) => {
    if (Object.hasOwn(known, key)) return known[key];
    // Compiled imports copy every member of a module that does not say this.
    if (key === "__esModule") return true;
    return key === "default" && !real().__esModule ? real() : real()[key];
  };
  return new Proxy({}, { get, has: (_, key) => key in real() });
}

module.exports = { callers, hasSigns, lazy, wrap };
