// Results that are kept between runs, and the means to tell that they still hold. A cache that cannot be used only costs time.
"use strict";
const crypto = require("node:crypto");
const fs = require("node:fs");
const path = require("node:path");

const DAY_MS = 24 * 60 * 60 * 1000;
const KEPT_DAYS = 30;
// A file that has just changed can change again within the same tick of its file system's clock.
const SETTLING_MS = 3000;

const digest = (bytes) => crypto.createHash("sha256").update(bytes).digest("hex");

function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const stat = (file) => attempt(() => fs.statSync(file, { throwIfNoEntry: false }));

// What any write to a file changes. There is none for a file that has not settled.
function stampOf(file) {
  const facts = stat(file);
  const hasSettled = facts && Date.now() - Math.max(facts.ctimeMs, facts.mtimeMs) > SETTLING_MS;
  return hasSettled ? [facts.dev, facts.ino, facts.size, facts.mtimeMs, facts.ctimeMs].join() : undefined;
}

const contentOf = (file) => attempt(() => digest(fs.readFileSync(file)));

// The stamp is taken first, so that it is never newer than the content.
const fingerprint = (file) => ({ stamp: stampOf(file), content: contentOf(file) });

// Whether a file still has a fingerprint's content. It is read only if its stamp does not tell.
function isUnchanged(file, { stamp, content }) {
  return (stamp !== undefined && stamp === stampOf(file)) || content === contentOf(file);
}

class Cache {
  // There is no cache in a folder that another user could read or write.
  static open(folder) {
    attempt(() => fs.mkdirSync(folder, { recursive: true, mode: 0o700 }));
    const facts = stat(folder);
    const isPrivate = facts?.isDirectory() && (!process.getuid || (facts.uid === process.getuid() && !(facts.mode & 0o077)));
    return isPrivate ? new Cache(folder) : undefined;
  }

  constructor(folder) {
    this.folder = folder;
  }

  // The launcher's folder is named after its code.
  #file(key) {
    return path.join(this.folder, digest(JSON.stringify([__dirname, process.version, key])));
  }

  read(key) {
    const text = attempt(() => fs.readFileSync(this.#file(key), "utf8")) ?? "";
    const [sum, json] = [text.slice(0, 64), text.slice(64)];
    return sum === digest(json) ? JSON.parse(json) : undefined;
  }

  // Other runs see all of the value or none. The sum finds what a loss of power leaves.
  write(key, value) {
    const [json, file] = [JSON.stringify(value), this.#file(key)];
    const draft = `${file}.${crypto.randomUUID()}`;
    attempt(() => {
      fs.writeFileSync(draft, digest(json) + json, { mode: 0o600 });
      fs.renameSync(draft, file);
    });
    attempt(() => this.#removeOld());
  }

  #removeOld() {
    for (const name of fs.readdirSync(this.folder)) {
      const facts = stat(path.join(this.folder, name));
      if (facts?.isFile() && Date.now() - facts.mtimeMs > KEPT_DAYS * DAY_MS) fs.rmSync(path.join(this.folder, name));
    }
  }
}

module.exports = { Cache, attempt, contentOf, digest, fingerprint, isUnchanged, stampOf, stat };
