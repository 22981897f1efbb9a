// Runs one of the Pulumi SDK's entry points in Node or Bun. Its argument says, as JSON, which and where. The standard
// input brings the rest when the run starts: what others could read on a command line, and config that is too large
// for a variable.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const util = require("node:util");
const v8 = require("node:v8");
const Module = require("node:module");
const { Cache, attempt } = require("./cache.cjs");
const { callers, wrap } = require("./patch.cjs");
const speed = require("./speed.cjs");
const { tuneV8 } = require("./tuning.cjs");
const { keepTypeScript } = require("./typescript.cjs");

const SDK_IS_MISSING = 86;
// Both the feature to ask the monitor for, and the key with which it then marks a resource of which nothing is known.
const UNKNOWN = "__plumbUnknown";

const setup = JSON.parse(process.argv[2]);
const isProgram = setup.entry === "run";
const folder = findSdk();
const sdk = (file) => require(path.join(folder, file));

function findSdk() {
  try {
    return path.dirname(Module.createRequire(setup.folder + path.sep).resolve("@pulumi/pulumi"));
  } catch {
    if (!isProgram) console.error(`@pulumi/pulumi is not installed for ${setup.folder}`);
    return process.exit(SDK_IS_MISSING);
  }
}

// The SDK prints an uncaught error in colour. Colouring a frame such as `node_modules/@pulumi/resource.ts`, which
// its source maps give, sends Node 20.20 into a loop that ends only when a string of 512 MB overflows.
function printErrorsPlainly() {
  wrap(util, "inspect", [], (inspect, _, [value, ...rest]) => {
    const isColouredError = value instanceof Error && rest[0]?.colors;
    return isColouredError ? inspect(value, { ...rest[0], colors: false }) : inspect(value, ...rest);
  });
}

// The protocol cannot say that a read was skipped, and in an update the SDK takes a missing value for `undefined`.
function hearUnknowns(monitor) {
  const signs = ["(res, resolvers, t, name, allProps,", "resolve(undefined, "];
  const hears = wrap(sdk("runtime/rpc"), "resolveProperties", signs, (resolve, _, given) => {
    const [, resolvers, , , values] = given;
    if (!values[UNKNOWN]) return resolve(...given);
    for (const settle of Object.values(resolvers)) settle(undefined, false, false);
  });
  if (hears) monitor.supportsFeature(new (sdk("proto/resource_pb").SupportsFeatureRequest)().setId(UNKNOWN), () => {});
}

// In a preview of many stacks, one output of a reference may be unknown. The SDK would make all its outputs unknown,
// and give `undefined` to code that awaits any of them.
function narrowStackReferences() {
  const { output, isUnknown } = sdk("output");
  const reference = sdk("stackReference").StackReference.prototype;
  const only = (key) => (all) => (isUnknown(all) ? all : Object.fromEntries(Object.entries(all).filter(([own]) => own === key)));
  const narrowed = (self, name) => output(name).apply((key) => self.outputs.apply(only(key), true));
  for (const method of ["getOutput", "requireOutput"]) {
    wrap(reference, method, [], (get, self, [name]) => get.call(Object.create(self, { outputs: { value: narrowed(self, name) } }), name));
  }
  for (const method of ["getOutputDetails", "getOutputValue", "requireOutputValue"]) {
    wrap(reference, method, [], async (get, self, [name]) => {
      if ((await narrowed(self, name).isKnown) || !(await self.secretOutputNames.isKnown)) return get.call(self, name);
      // It is logged too, since the program may catch it. Plumb knows these words.
      const message = `the output \`${name}\` is not known until its stack is deployed`;
      await sdk("log").error(message);
      throw new Error(message);
    });
  }
}

const isOwn = (file) => !/^node:|\/node_modules\//.test(file) && !file.startsWith(__dirname);

// Whether a promise stands for work that the program has started: a call of an async function, or a `then`.
function isWork(builtIns, maker) {
  const names = builtIns.map((frame) => frame.getFunctionName());
  const isModule = names.length === 0 && maker.getEnclosingLineNumber() + maker.getEnclosingColumnNumber() === 2;
  const isEntrant = names[0] === "then" && names.some((name) => ["race", "any", "all"].includes(name));
  // TypeScript may make a bare promise for each async function.
  const isBare = builtIns.some((frame) => frame.isConstructor()) || names.includes("withResolvers");
  return !isModule && !isEntrant && (!isBare || maker.getFunctionName() === "__awaiter");
}

// Finds the program's own work that is pending and that nothing waits for, such as a `main()` that is only called.
// Only the stack tells who makes a promise, and the SDK makes too many to ask for each. So this asks at the start,
// and from then on where the program goes on after an `await` or a `then` of its own.
class FloatingWork {
  pending = new Map();
  #own = new WeakSet();
  #budget = 5000;
  #inOwnCode = false;
  #inSdk = false;

  constructor() {
    if (process.versions.bun) return;
    const init = (promise, parent) => {
      const asks = !this.#inSdk && (this.#inOwnCode || this.#budget-- > 0);
      return asks ? this.#sort(promise, parent, callers(init, 4)) : this.pending.delete(parent);
    };
    v8.promiseHooks.createHook({
      init,
      before: (promise) => (this.#inOwnCode = this.#own.has(promise)),
      after: () => (this.#inOwnCode = false),
      settled: (promise) => this.pending.delete(promise),
    });
  }

  #sort(promise, parent, stack) {
    const frames = stack.filter((frame) => !frame.getFileName()?.startsWith("node:internal/promise_hooks"));
    const depth = frames.findIndex((frame) => frame.getFileName());
    const [maker, isAwait] = [frames[depth], parent && depth === 0];
    // An `await` of a plain value names the promise of its own function as the parent.
    if (!isAwait || this.pending.get(parent)?.getFunctionName() !== maker.getFunctionName()) this.pending.delete(parent);
    if (!maker || !isOwn(maker.getFileName())) return;
    this.#own.add(promise);
    if (!isAwait && isWork(frames.slice(0, depth), maker)) this.pending.set(promise, maker);
  }

  ignore = (work, self, given) => {
    const outer = this.#inSdk;
    this.#inSdk = true;
    try {
      return work.apply(self, given);
    } finally {
      this.#inSdk = outer;
    }
  };
}

// Node exits with 0 when it runs out of work, even if the program still waits for something.
function refuseEarlyEnd(monitor) {
  const floating = new FloatingWork();
  wrap(sdk("runtime/resource"), "registerResource", [], floating.ignore);
  let applies = 0;
  const applied = () => applies--;
  wrap(sdk("output").Output?.prototype, "apply", [], (apply, output, given) => {
    const result = floating.ignore(apply, output, given);
    applies++;
    floating.ignore(Promise.prototype.then, result.isSecret, [applied, applied]);
    return result;
  });

  const unsettled = () => {
    const [maker] = floating.pending.values();
    if (maker) return `a promise of ${maker.getFileName()}`;
    return applies > 0 ? "an `apply`" : undefined;
  };
  const fail = (cause) => {
    console.error(`error: the program ${cause}`);
    process.exitCode = 1;
  };
  // A program that has hooks lets deletes start with this call, before the SDK looks for its own leaks.
  wrap(monitor, "signalAndWaitForShutdown", [], (signal, _, [request, answer]) => {
    const hasLeaks = sdk("runtime/state").getStore().leakCandidates?.size > 0;
    return hasLeaks || unsettled() ? answer(null) : signal.call(monitor, request, answer);
  });
  let ranOutOfWork = false;
  process.on("beforeExit", () => (ranOutOfWork = true));
  process.on("exit", (code) => {
    if (code || process.exitCode) return;
    if (!ranOutOfWork) fail("called process.exit before its end: return from it instead");
    else if (unsettled()) fail(`ran out of work before its end, since ${unsettled()} never settled`);
  });
}

// What the SDK's entry point itself loads before it reads its arguments, so none of it can depend on the run.
function loadAhead() {
  // Tracing must see gRPC being loaded. Older SDKs have none.
  if (fs.existsSync(path.join(folder, "cmd/run/instrumentation.js"))) sdk("cmd/run/instrumentation");
  sdk("log");
}

// This sets the SDK up, and runs the user's code only once this file has ended.
function enter() {
  const brief = JSON.parse(fs.readFileSync(0, "utf8"));
  const entry = path.join(folder, "cmd", setup.entry, "index.js");
  process.argv = [process.argv[0], entry, ...brief.arguments];
  require(entry);
  if (brief.config) sdk("runtime/config").setAllConfig(brief.config.values, brief.config.secretKeys);
  if (!setup.patches || !isProgram) return;
  if (!brief.debug) speed.skipDebugMessages(sdk("log"), sdk("runtime/resource"), sdk("proto/resource_pb"));
  const monitor = sdk("runtime/settings").getMonitor();
  speed.registerInBatches(monitor, sdk("runtime/resource"));
  hearUnknowns(monitor);
  refuseEarlyEnd(monitor);
  if (process.env.PLUMB_PLANNED_OUTPUTS) narrowStackReferences();
}

function enterQuickly() {
  const cache = Cache.open(setup.cache);
  // These two set flags of V8, and compiled code is good only for the flags that it was made with.
  if (isProgram) tuneV8();
  const hooks = attempt(() => sdk("runtime/closure/v8Hooks"));
  if (cache) Module.enableCompileCache?.(cache.folder);
  if (hooks) speed.startDebuggerOnDemand(hooks);
  speed.withLazyImports(folder, () => {
    if (isProgram) loadAhead();
    enter();
    // The run would load these later, and meets a failure then.
    if (isProgram) attempt(() => ["index", "cmd/run/run"].forEach(sdk));
  });
  speed.skipPromiseTraces(sdk("runtime/debuggable"), sdk("runtime/state"));
  if (!isProgram) return;
  speed.rememberPositions(sdk("resource").Resource, folder);
  if (cache && process.env.PULUMI_NODEJS_TYPESCRIPT === "true") keepTypeScript(cache, folder);
}

if (setup.patches) printErrorsPlainly();
// Bun and Yarn's Plug'n'Play load modules in ways of their own.
if (setup.patches && !process.versions.bun && !process.versions.pnp) enterQuickly();
else enter();
