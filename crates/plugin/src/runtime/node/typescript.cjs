// Spares a run the TypeScript compiler while nothing that the compiler looked at has changed.
//
// The SDK's own ts-node has a cache too, keyed by one file's text. That keeps a file's output, and skips its type check,
// after a change in what it imports. It also lies in the shared temporary folder, and needs the compiler loaded.
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { attempt, contentOf, digest, fingerprint, isUnchanged, stampOf, stat } = require("./cache.cjs");
const { lazy, wrap } = require("./patch.cjs");

const OWN_TS_NODE = "vendor/ts-node@7.0.1/index.js";
const OWN_TS_NODE_DIGEST = "63ac32d873ecf3745e3a4c302219b626a4a03871b2a9a9e6ee48df1026556782";
const OWN_COMPILER = "vendor/typescript@3.8.3/typescript.js";

// All that this ts-node lets the compiler ask of the disk, but for a file's text, and how to ask it again.
const QUESTIONS = {
  fileExists: (file) => Boolean(stat(file)?.isFile()),
  directoryExists: (folder) => Boolean(stat(folder)?.isDirectory()),
  getDirectories: (folder) =>
    (attempt(() => fs.readdirSync(folder)) ?? []).filter((name) => stat(path.join(folder, name))?.isDirectory()).sort(),
};
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

// The outputs of one project, and all that they were made from.
class Build {
  constructor({ files = {}, answers = {}, outputs = {}, extensions } = {}) {
    Object.assign(this, { files, answers, outputs, extensions });
  }

  holds() {
    const all = (notes, test) => Object.entries(notes).every(([subject, note]) => test(subject, note));
    const isAnsweredAlike = (question, answers) => all(answers, (subject, answer) => same(QUESTIONS[question](subject), answer));
    return all(this.files, isUnchanged) && all(this.answers, isAnsweredAlike);
  }

  // Calls `work`, with the compiler's ways to the disk replaced by ones that take notes. `onRace` is called if the disk
  // changes under the compiler, since the notes then fit only a part of the outputs.
  watch(system, onRace, work) {
    const original = { ...system };
    system.readFile = (name, ...rest) => {
      const file = path.resolve(name);
      const print = (this.files[file] ??= fingerprint(file));
      const text = original.readFile(name, ...rest);
      if (!isUnchanged(file, print)) onRace();
      return text;
    };
    for (const question of Object.keys(QUESTIONS)) {
      system[question] = (subject) => {
        const answer = original[question](subject);
        if (!same(((this.answers[question] ??= {})[path.resolve(subject)] ??= answer), answer)) onRace();
        return answer;
      };
    }
    try {
      return work();
    } finally {
      for (const name of ["readFile", ...Object.keys(QUESTIONS)]) system[name] = original[name];
    }
  }
}

// Takes the place of ts-node, and starts that only for a file whose output is not known.
class Loader {
  #folder = process.cwd();
  // A file can see the global types of those before it, so an output is keyed by them too.
  #history = "";
  #skipped = [];
  #hasRaced = false;
  #hasNews = false;
  #loadJavaScript = Module._extensions[".js"];
  #service;
  // For source maps.
  compiled = new Map();

  constructor(cache, compiler, register, options) {
    Object.assign(this, { cache, compiler, register, options, key: ["build", compiler.identity, this.#folder, options] });
    const kept = new Build(cache.read(this.key));
    this.build = kept.holds() ? kept : new Build();
    this.build.extensions ??= this.#start().extensions;
  }

  #start() {
    // The compiler reads paths from the working folder, which the program may have left by now.
    const [handlers, here] = [{ ...Module._extensions }, process.cwd()];
    process.chdir(this.#folder);
    try {
      const register = () => this.register({ ...this.options, cache: false });
      this.#service = this.build.watch(require(this.compiler.file).sys, () => (this.#hasRaced = true), register);
    } finally {
      process.chdir(here);
      Object.assign(Module._extensions, handlers);
      for (const extension of Object.keys(Module._extensions)) if (!handlers[extension]) delete Module._extensions[extension];
    }
    return this.#service;
  }

  #compile(code, file) {
    const service = this.#service ?? this.#start();
    for (const earlier of this.#skipped.splice(0)) attempt(() => service.compile(...earlier));
    return service.compile(code, file);
  }

  output(code, file) {
    this.#history = digest(JSON.stringify([this.#history, file, code]));
    let output = this.build.outputs[this.#history];
    if (output === undefined) {
      output = this.#compile(code, file);
      this.#keep(file, output);
    } else {
      this.#skipped.push([code, file]);
    }
    this.compiled.set(file, output);
    return output;
  }

  #keep(file, output) {
    // The compiler is handed this file's text, and need not read it. It is noted so that its old outputs are dropped.
    const print = (this.build.files[file] ??= fingerprint(file));
    if (!isUnchanged(file, print)) this.#hasRaced = true;
    this.build.outputs[this.#history] = output;
    // Once the imports are through, and not at the exit: the program of a run that fails is killed.
    if (!this.#hasNews) setImmediate(() => this.#save());
    this.#hasNews = true;
  }

  #save() {
    this.#hasNews = false;
    if (!this.#hasRaced) this.cache.write(this.key, this.build);
  }

  hook(extension) {
    const next = Module._extensions[extension] ?? this.#loadJavaScript;
    Module._extensions[extension] = (module, file) => {
      if (!file.replaceAll(path.sep, "/").includes("/node_modules/")) {
        const compile = module._compile;
        module._compile = (code, name) => compile.call(module, this.output(code, name), name);
      }
      return next(module, file);
    };
  }
}

// The compiler that the SDK will choose.
function findCompiler(folder) {
  const file = attempt(() => require.resolve("typescript", { paths: [folder] })) ?? path.join(folder, OWN_COMPILER);
  return { file, identity: [file, stampOf(file) ?? contentOf(file)] };
}

// Stands in for the compiler where the SDK only asks for its version, and has it parse tsconfig.json.
function standIn(cache, { file, identity }) {
  const known = cache.read(["version", identity]);
  const version = known ?? attempt(() => require(file).version);
  // The SDK takes another compiler in place of one that fails to load.
  if (!version) return undefined;
  if (!known) cache.write(["version", identity], version);
  const parseConfigFileTextToJson = (...given) => {
    const key = ["config", identity, given];
    const kept = cache.read(key);
    const parsed = kept ?? require(file).parseConfigFileTextToJson(...given);
    if (!kept && !parsed.error) cache.write(key, parsed);
    return parsed;
  };
  return lazy(() => require(file), { version, parseConfigFileTextToJson });
}

// Call it before the SDK sets TypeScript up. `folder` is the SDK's.
function keepTypeScript(cache, folder) {
  const tsNode = path.join(folder, OWN_TS_NODE);
  const isChosen = !attempt(() => require.resolve("ts-node", { paths: [folder] }));
  const isTuned = Object.keys(process.env).some((name) => name.startsWith("TS_NODE_"));
  const sourceMaps = attempt(() => require.resolve("source-map-support", { paths: [folder] }));
  if (!isChosen || isTuned || !sourceMaps || contentOf(tsNode) !== OWN_TS_NODE_DIGEST) return;

  const compiler = findCompiler(folder);
  const compilerStandIn = standIn(cache, compiler);
  for (const user of compilerStandIn ? ["tsutils.js", "cmd/run/run.js"] : []) {
    const module = require.cache[path.join(folder, user)];
    const isCompiler = (request) => ["typescript", compiler.file].includes(request) && Module._resolveFilename(request, module) === compiler.file;
    const load = (request) => Module.prototype.require.call(module, request);
    if (module) module.require = (request) => (request === "./typescript-shim" || isCompiler(request) ? compilerStandIn : load(request));
  }

  wrap(require(tsNode), "register", [], (register, _, [options]) => {
    // A plugin of the compiler can read anything.
    const isPlain = require.resolve(options.compiler, { paths: [folder] }) === compiler.file && !options.compilerOptions?.plugins;
    if (!isPlain) return register(options);
    const loader = new Loader(cache, compiler, register, options);
    require(sourceMaps).install({ environment: "node", retrieveFile: (file) => loader.compiled.get(file) });
    for (const extension of loader.build.extensions) loader.hook(extension);
  });
}

module.exports = { keepTypeScript };
