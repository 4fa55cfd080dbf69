"""How to make a runner repeat its tests within one process: `go test -count`, and vitest's `repeats`."""

import json
from pathlib import Path

# Up to version 4, vitest has `repeats` as an option of a test but not as a flag. A setup file sets it on every test.
VITEST_SETUP = """\
import { beforeAll } from 'vitest'
const repeat = (task) => (task.tasks ? task.tasks.forEach(repeat) : (task.repeats = COUNT))
// The file's task is the first argument up to vitest 4.0, and the second from 4.1.
beforeAll(function ({}) { repeat([...arguments].find((argument) => argument?.tasks)) })
"""
VITEST_CONFIG = """\
export default async (env) => {
  const config = await (typeof own === 'function' ? own(env) : own)
  config.server = { ...config.server, fs: { strict: false } }
  const inline = (config.test?.projects ?? []).filter((project) => project.test && !project.extends)
  for (const each of [config, ...inline]) {
    each.test = { ...each.test, setupFiles: [each.test?.setupFiles ?? [], SETUP].flat() }
  }
  return config
}
"""


def vitest(command: list[str], count: int, cwd: Path, scratch: Path) -> list[str]:
    """Wraps the project's configuration in one that adds the setup file. Both are written to the scratch folder."""
    own = next((file for stem in ("vitest", "vite") for file in sorted(cwd.glob(f"{stem}.config.*"))), None)
    if at := next((index for index, word in enumerate(command) if word in ("-c", "--config")), None):
        own, command = cwd / command[at + 1], command[:at] + command[at + 2 :]
    setup, config, modules = scratch / "repeats.mjs", scratch / "vitest.config.mjs", scratch / "node_modules"
    if not modules.is_symlink():
        modules.symlink_to(cwd / "node_modules")
    setup.write_text(VITEST_SETUP.replace("COUNT", str(count - 1)))
    first_line = f"import own from {json.dumps(str(own))}\n" if own else "const own = {}\n"
    config.write_text(first_line + VITEST_CONFIG.replace("SETUP", json.dumps(str(setup))))
    return [*command, "--config", str(config)]


def repeating(command: list[str], count: int, cwd: Path, scratch: Path) -> list[str]:
    """The command with each test run that many times, or unchanged if its runner cannot repeat."""
    if any(word.startswith("-test.run") for word in command):
        return [*command, f"-test.count={count}", "-test.failfast"]
    if ("go", "test") in zip(command, command[1:], strict=False):
        return [*command, f"-count={count}", "-failfast"]
    if any(Path(word).name in ("vitest", "vitest.mjs") for word in command):
        return vitest(command, count, cwd, scratch)
    return command
