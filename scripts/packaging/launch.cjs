// Runs the binary of this platform's package, as `plumb` or, for the Automation API, as `pulumi`.

const { spawn } = require("node:child_process");
const { signals } = require("node:os").constants;

const isWindows = process.platform === "win32";

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

function find() {
  const wanted = `${require("./package.json").name}-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${wanted}/${isWindows ? "plumb.exe" : "plumb"}`);
  } catch {
    return fail(`the package ${wanted} is not installed: install it too, and do not omit optional dependencies`);
  }
}

module.exports = (name) => {
  const [binary, words] = [find(), process.argv.slice(2)];
  // From Node 22.15 on, no process need stand between the caller and Plumb.
  if (!isWindows) process.execve?.(binary, [name, ...words], process.env);
  const child = spawn(binary, words, { argv0: name, stdio: "inherit" });
  // Plumb must get to finish its calls. It counts a signal that reaches it twice at once as one.
  // On Windows the console tells it, and `kill` would end it at once.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
    process.on(signal, () => isWindows || child.kill(signal));
  }
  child.on("error", (error) => fail(`cannot run ${binary}: ${error.message}`));
  child.on("exit", (status, signal) => process.exit(status ?? 128 + signals[signal]));
};
