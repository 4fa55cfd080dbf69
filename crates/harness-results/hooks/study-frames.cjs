// Turns V8's call sites into lines of the project's source, through source maps.
//
// Runners compile a file themselves and leave its map in a comment. The inspector reports that comment for every
// script, whichever way it was loaded, so no runner needs code of its own here.
'use strict';

const { existsSync, readFileSync } = require('node:fs');
const { SourceMap } = require('node:module');
const { dirname, resolve } = require('node:path');
const { fileURLToPath } = require('node:url');
const { Buffer } = globalThis;
const { parse } = JSON;
const { uptime } = process;

/** A module's wrapper adds at most this many lines. A script that differs by more from its file was compiled. */
const WRAPPER_LINES = 3;
const PREPARE_SECONDS = 0.1;

/**
 * @typedef {object} Frame
 * @property {string} file
 * @property {number} line
 * @property {string} function
 * @property {string} text The line's source.
 * @property {string} scope Tells its function from others.
 * @property {boolean} isTopLevel
 */

/** @param {import('./study-stacks.cjs').Stacks} stacks */
function resolver(stacks) {
  /** @type {Map<string, { mapUrl?: string, lines: number, firstLine: number, map?: SourceMap, folder?: string }>} */
  const scripts = new Map();
  /** @type {Map<string, string[]>} */
  const texts = new Map();
  /** @type {Map<string, Frame | undefined>} */
  const frames = new Map();
  /** @type {import('node:inspector').Session | undefined} */
  let session;
  /** @type {string | undefined} */
  let preparedFor;

  function listen() {
    if (session) return;
    session = new (require('node:inspector').Session)();
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => {
      const { owner, path } = stacks.fileAt(params.url);
      const script = { mapUrl: params.sourceMapURL, lines: params.endLine - params.startLine + 1 };
      if (owner === 'project') scripts.set(path, { ...script, firstLine: params.startLine });
    });
    session.post('Debugger.enable');
    session.post('Debugger.setSkipAllPauses', { skip: true });
  }

  /** @param {string} path */
  function linesOf(path) {
    let lines = texts.get(path);
    if (!lines) texts.set(path, (lines = existsSync(path) ? readFileSync(path, 'utf8').split('\n') : []));
    return lines;
  }

  /** @param {string} path */
  function scriptAt(path) {
    const script = scripts.get(path);
    const url = script?.mapUrl;
    if (!script || !url) return script;
    script.mapUrl = undefined;
    const inline = url.startsWith('data:');
    const mapPath = inline ? path : resolve(dirname(path), url);
    if (!inline && !existsSync(mapPath)) return script;
    const bytes = inline ? Buffer.from(url.slice(url.indexOf(',') + 1), 'base64') : readFileSync(mapPath);
    const payload = parse(bytes.toString());
    script.map = new SourceMap(payload);
    script.folder = resolve(dirname(mapPath), payload.sourceRoot ?? '');
    return script;
  }

  /** @param {string} path @param {number} line @param {number} column @returns {[string, number] | undefined} */
  function original(path, line, column) {
    const script = scriptAt(path);
    if (!script) return undefined;
    const entry = script.map?.findEntry(line - 1 - script.firstLine, column - 1);
    if (entry && 'originalSource' in entry && entry.originalSource) {
      const name = entry.originalSource;
      const source = name.startsWith('file:') ? fileURLToPath(name) : resolve(script.folder ?? '', name);
      if (linesOf(source).length > 0) return [source, entry.originalLine + 1];
      // Some compilers name the source from a root of their own.
      if (path.endsWith(name.replace(/^[./]*/, '/'))) return [path, entry.originalLine + 1];
    }
    return Math.abs(script.lines - linesOf(path).length) <= WRAPPER_LINES ? [path, line] : undefined;
  }

  /** @param {NodeJS.CallSite} site @returns {Frame | undefined} */
  function frameOf(site) {
    const { owner, path } = stacks.fileOf(site);
    if (owner !== 'project') return undefined;
    const [line, column] = [site.getLineNumber() ?? 0, site.getColumnNumber() ?? 0];
    const key = `${path}:${line}:${column}`;
    if (frames.has(key)) return frames.get(key);
    const [source, at] = original(path, line, column) ?? [];
    const file = stacks.fileAt(source);
    const name = site.getFunctionName() ?? '';
    const start = site.getEnclosingLineNumber();
    const frame =
      at && file.owner === 'project'
        ? {
            file: file.name,
            line: at,
            function: name,
            text: linesOf(file.path)[at - 1] ?? '',
            scope: `${path}:${start}:${site.getEnclosingColumnNumber()}`,
            isTopLevel: !name && start === 1,
          }
        : undefined;
    frames.set(key, frame);
    return frame;
  }

  /** Reads maps ahead of need, so that the test's timing is changed less. @param {string} testFile */
  function prepare(testFile) {
    if (testFile === preparedFor) return;
    preparedFor = testFile;
    listen();
    const until = uptime() + PREPARE_SECONDS;
    const paths = [...scripts.keys()];
    for (const path of [...paths.filter((each) => each.endsWith(testFile)), ...paths]) {
      if (uptime() < until && scriptAt(path)) linesOf(path);
    }
  }

  return { prepare, frameOf };
}

module.exports = { resolver };
