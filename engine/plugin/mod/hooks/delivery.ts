// Submits what the person sends from turnback. `turnback outbox` decides what, and when.
// A tick only looks at files. A process starts when a prompt waits and the session is idle.
import type { EngineInterface } from 'claude-code'

type Claude = EngineInterface

/** What `turnback outbox listen` prints. Its other half is tui/commands/outbox.py. */
type Mailbox = { pid: number; pulse: string; bells: string; status: string }

const TICK_MS = 500
const PULSE_MS = 5_000
const MOST_TICKS_SKIPPED = 32

/** From a timer, so that the session's start does not wait for it. */
export function startDelivery($: Claude): void {
  $.clock.after(0, async () => {
    const mailbox = await outbox<Mailbox>($, 'listen').catch(() => undefined)
    if (mailbox) listen($, mailbox)
  })
}

function listen($: Claude, mailbox: Mailbox): void {
  let isLooking = false
  let hasFailed = false
  let misses = 0
  let ticksToSkip = 0

  $.clock.every(PULSE_MS, async () => {
    // Writing a missing file would bring back a data folder that the person has removed.
    if (!hasFailed && (await $.fs.exists(mailbox.pulse))) await $.fs.write(mailbox.pulse, '')
  })

  $.clock.every(TICK_MS, async () => {
    if (isLooking || ticksToSkip-- > 0) return
    isLooking = true
    const outcome = await look($, mailbox).catch(() => 'failed')
    hasFailed = outcome === 'failed'
    misses = hasFailed || outcome === 'not due' ? misses + 1 : 0
    ticksToSkip = Math.min(2 ** misses - 1, MOST_TICKS_SKIPPED)
    isLooking = false
  })
}

async function look($: Claude, mailbox: Mailbox): Promise<'quiet' | 'not due' | 'submitted'> {
  if (!(await isRung($, mailbox)) || !(await isIdle($, mailbox))) return 'quiet'
  const { text } = await outbox<{ text: string | null }>($, 'take')
  if (!text) return 'not due'
  await $.prompt.submit({ text, asUser: true })
  return 'submitted'
}

/** The session's id is asked each time, since /clear and /resume change it. */
async function isRung($: Claude, { bells, pid }: Mailbox): Promise<boolean> {
  const session = await $.session.id()
  return (await $.fs.exists(`${bells}/${session}`)) || $.fs.exists(`${bells}/${pid}`)
}

/** By Claude's own file, as turnback judges it. An older Claude has no event for this. */
async function isIdle($: Claude, { status }: Mailbox): Promise<boolean> {
  return /"status":\s*"(idle|shell)"/.test(await $.fs.read(status))
}

async function outbox<Printed>($: Claude, word: string): Promise<Printed> {
  const run = await $.process.run([`${$.plugin.root}/turnback`, 'outbox', word])
  if (run.exitCode) throw new Error(run.stderr)
  return JSON.parse(run.stdout)
}
