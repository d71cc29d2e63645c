// Passes `/turnback ...` on to the turnback command, which decides and words everything.
// Claude drops a whole module over one event that it does not know, so use few, and old ones.
import type { CommandRunResult, EngineInterface, Register } from 'claude-code'

import { startDelivery } from './delivery.ts'

type Claude = EngineInterface

/** What `turnback inside` prints. Its other half is `Reply` in tui/commands/inside_reply.py. */
type Reply = {
  text?: string
  context?: string
  question?: { id: string; text: string; labels: string[] }
  open?: string[]
}

const LONGEST_RUN_MS = 600_000
const NO_TERMINAL = 'The app needs the terminal of an interactive claude.'

export const register: Register = (on) => {
  let isIdle = false

  on('session.start', async ($, e, next) => {
    isIdle = Boolean(await $.env.get('TURNBACK_OWN_RUN'))
    if (isIdle) return next(e)
    await $.command.register({
      name: 'turnback',
      description: 'Undo or redo the latest turn, review the changes, or open turnback',
      argumentHint: '[undo | redo | review]',
    })
    startDelivery($)
    return next(e)
  })

  on('command.run', { command: 'turnback' }, async ($, e) => {
    const result = await runCommand($, e.args).catch((error) => ({ text: failure($, error) }))
    showStatusSoon($)
    return { ...result, isTextDisplayOnly: true }
  })

  on('turn.complete', ($, e, next) => {
    if (!isIdle && !e.agentId) showStatusSoon($)
    return next(e)
  })
}

/** Runs turnback again with each answer, until it has no more questions. */
async function runCommand($: Claude, typed: string): Promise<CommandRunResult> {
  const answers: Record<string, string> = {}
  let reply = await call($, ['command', '--', typed], answers)
  while (reply.question) {
    const { id, text, labels } = reply.question
    const answer = await $.ui.ask(text, labels).catch(() => undefined)
    if (answer === undefined) break
    answers[id] = answer
    reply = await call($, ['command', '--', typed], answers)
  }
  if (reply.open) return openApp($, reply.open, reply.text)
  return { text: reply.text, ...(reply.context ? { context: [reply.context] } : {}) }
}

/** `otherwise` is what to do where there is no terminal to hand over. */
async function openApp($: Claude, words: string[], otherwise = ''): Promise<CommandRunResult> {
  const env = { TURNBACK_OPENED_FROM: await $.session.id() }
  try {
    const { exitCode } = await $.process.run([launcher($), ...words], { env, terminal: true })
    return { text: exitCode ? `The app ended with status ${exitCode}. ${otherwise}` : 'Closed.' }
  } catch {
    return { text: `${NO_TERMINAL} ${otherwise}` }
  }
}

let statusesAsked = 0

/** From a timer, so that nothing waits for it. An answer that a newer one overtook is dropped. */
function showStatusSoon($: Claude): void {
  const number = ++statusesAsked
  $.clock.after(0, async () => {
    const reply = await call($, ['status']).catch((): Reply => ({}))
    if (number === statusesAsked) $.ui.status(reply.text)
  })
}

async function call($: Claude, words: string[], input: object = {}): Promise<Reply> {
  const run = await $.process.run([launcher($), 'inside', ...words], {
    env: { CLAUDE_CODE_SESSION_ID: await $.session.id() },
    stdin: JSON.stringify(input),
    timeoutMs: LONGEST_RUN_MS,
  })
  if (run.exitCode) throw new Error(run.stderr.trim().split('\n').at(-1))
  return JSON.parse(run.stdout)
}

function launcher($: Claude): string {
  return `${$.plugin.root}/turnback`
}

function failure($: Claude, error: unknown): string {
  return (
    `turnback did not run: ${error instanceof Error ? error.message : error}\n` +
    `Run \`turnback plugin install\`. If turnback is gone, delete ${$.plugin.root}.`
  )
}
