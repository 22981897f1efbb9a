// Spares the SDK work whose result no run uses.
"use strict";
const Module = require("node:module");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { callers, hasSigns, lazy, wrap } = require("./patch.cjs");

// By file of the SDK: imports that most programs never use, and whose loading does nothing that the SDK relies on.
const RARELY_USED = {
  "automation/cmd.js": /^(execa|got|tmp)$/,
  "automation/localWorkspace.js": /^js-yaml$/,
  "automation/stack.js": /^@logdna\/tail-file$/,
  "runtime/closure/codePaths.js": /^(@npmcli\/arborist|fdir|normalize-package-data)$/,
  "runtime/closure/createClosure.js": /\/typescript-shim$/,
  "runtime/closure/parseFunction.js": /\/typescript-shim$/,
  "runtime/closure/rewriteSuper.js": /\/typescript-shim$/,
  "runtime/closure/utils.js": /\/typescript-shim$/,
  "provider/experimental/analyzer.js": /\/typescript-shim$/,
  "cmd/run/tracing.js": /^@opentelemetry\/(?!api$)/,
};
// Newer SDKs take these functions and classes out of their imports at once, and use them only when they trace.
const TAKEN_AT_ONCE = [
  "GrpcInstrumentation",
  "NodeTracerProvider",
  "SimpleSpanProcessor",
  "ZipkinExporter",
  "defaultResource",
  "registerInstrumentations",
  "resourceFromAttributes",
];
// How many registrations leave in one turn of the event loop.
const BATCH = 32;

function standIn(load) {
  const member = (name) =>
    function (...given) {
      return new.target ? new (load()[name])(...given) : load()[name](...given);
    };
  return lazy(load, Object.fromEntries(TAKEN_AT_ONCE.map((name) => [name, member(name)])));
}

// Calls `load`, in which the SDK in `folder` gets stand-ins for those imports.
function withLazyImports(folder, load) {
  const original = Module.prototype.require;
  const patterns = new Map(Object.entries(RARELY_USED).map(([file, pattern]) => [path.join(folder, file), pattern]));
  function requireLater(request) {
    const now = () => original.call(this, request);
    return patterns.get(this.filename)?.test(request) ? standIn(now) : now();
  }
  Module.prototype.require = requireLater;
  try {
    load();
  } finally {
    // Tracing puts a hook of its own on top.
    if (Module.prototype.require === requireLater) Module.prototype.require = original;
  }
}

// The SDK turns the debugger on before every program, which slows each import, to learn the file of a function that it
// may have to serialize. A debugger that is turned on later is told of all earlier scripts too.
function startDebuggerOnDemand(hooks) {
  const fits = hasSigns(hooks.getScriptUrl, ["scriptIdToUrlMap.get(id)"]) && hasSigns(hooks.getSessionAsync, ["getSession()"]);
  if (!fits || !wrap(hooks, "isInitializedAsync", ["getSession()"], async () => {})) return;
  let urls;
  hooks.getScriptUrl = (id) => {
    if (!urls) {
      urls = new Map();
      const session = new (require("node:inspector").Session)();
      session.connect();
      session.on("Debugger.scriptParsed", ({ params }) => urls.set(params.scriptId, params.url));
      session.post("Debugger.enable");
    }
    return urls.get(id);
  };
}

const registersAsTested = ({ registerResource }) => hasSigns(registerResource, ["monitor.registerResource(req, (rpcErr, innerResponse) =>"]);

// The SDK sends several debug messages for each resource, each in a request of its own. One spells out the whole answer.
function skipDebugMessages(log, resources, { RegisterResourceResponse }) {
  log.debug = async () => {};
  if (registersAsTested(resources)) RegisterResourceResponse.prototype.toString = () => "an answer";
}

// Nothing leaves until the event loop turns, so the engine would get its first resource once the SDK has encoded the last.
function registerInBatches(monitor, resources) {
  if (!registersAsTested(resources)) return;
  let [count, turn] = [0, Promise.resolve()];
  wrap(monitor, "registerResource", [], (register, self, [request, answer]) => {
    if (++count % BATCH === 0) turn = turn.then(() => new Promise(setImmediate));
    turn.then(() => register.call(self, request, answer)).catch(answer);
  });
}

// The SDK lists its open promises, dozens for a resource, to fail a program that ends before them. It also gives each a
// label and a stack trace, which it prints only on request. This keeps the list alone.
function skipPromiseTraces(debuggable, state) {
  if (debuggable.debugPromiseLeaks !== false) return;
  const signs = ["(p, ctx)", "state.getStore()", "_debugStackTrace", "localStore.leakCandidates.add(p)", "localStore.leakCandidates.delete(p)"];
  let calls = 0;
  wrap(debuggable, "debuggablePromise", signs, (track, _, [promise, label]) => {
    // The SDK sets up its check of the list when it is first called.
    if (calls++ === 0) return track(promise, label);
    const store = state.getStore();
    const strikeOff = () => store.leakCandidates.delete(promise);
    store.leakCandidates.add(promise);
    return promise.then(
      (value) => {
        strikeOff();
        return value;
      },
      (error) => {
        strikeOff();
        throw error;
      },
    );
  });
}

// The SDK finds where a resource is declared by putting the whole stack through its source maps. This maps each place
// once, and leaves out the frames of the SDK itself, whose maps are large.
function rememberPositions(Resource, folder) {
  if (!hasSigns(Resource.callsites, ["framePositionRegExp", "new Error().stack"])) return;
  const positions = new Map();
  const positionOf = (frame) => {
    const words = Error.prepareStackTrace?.(new Error(), [frame]) ?? `at ${frame}`;
    const { file, line, column } = Resource.framePositionRegExp.exec(String(words).split("\n").at(-1))?.groups ?? {};
    return file && !file.startsWith("node:") ? { uri: pathToFileURL(file).toString(), line: Number(line), column: Number(column) } : undefined;
  };
  const remembered = (frame) => {
    const file = frame.getFileName();
    if (!file || ["node:", folder + path.sep, __dirname].some((start) => file.startsWith(start))) return undefined;
    const place = `${file}:${frame.getLineNumber()}:${frame.getColumnNumber()}`;
    if (!positions.has(place)) positions.set(place, positionOf(frame));
    return positions.get(place);
  };
  // The SDK's count of frames to skip includes that of the function that is replaced.
  const trace = (_original, _, [skip]) => callers(trace, Infinity).slice(skip - 1).map(remembered);
  wrap(Resource, "stackTrace", ["Resource.callsites()", "slice(skip + 1)", "pathToFileURL(file)"], trace);
}

module.exports = { registerInBatches, rememberPositions, skipDebugMessages, skipPromiseTraces, startDebuggerOnDemand, withLazyImports };
