// What cannot be seen headless, run by `.ci/plugin` in Claude's test kit with turnback stood in for.
import type { On, ProcessRunInit } from 'claude-code'
import { expect, mock, test } from 'claude-code/testing'

const START = { cwd: '/shop', surface: 'terminal', isInteractive: true } as const
const TURN = { answer: '', durationMs: 1, isAborted: false, turnId: 't', reason: 'answer' } as const

function typed(args: string) {
  const presentation = { isFullscreen: false, columns: 80 }
  return { command: 'turnback', args, origin: { kind: 'composer' }, presentation } as const
}

/** `replies` has what turnback prints, by its second word. With none, turnback is gone. */
function standIn(on: On, replies?: Record<string, object>, env: Record<string, string> = {}) {
  const runs: { words: string; init?: ProcessRunInit }[] = []
  const statuses: (string | undefined)[] = []
  const commands: string[] = []
  mock.env(on, env)
  on('session.start', (_, e) => ({ cwd: e.cwd }))
  on('turn.complete', () => ({ text: '' }))
  on('session.id', () => ({ value: 'abc' }))
  on('command.register', (_, e) => {
    commands.push(e.name)
    return { value: { command: e.name } }
  })
  on('ui.status', (_, e) => {
    statuses.push(e.text)
    return { value: undefined }
  })
  on('process.run', (_, { argv: [, ...words], init }) => {
    runs.push({ words: words.join(' '), init })
    const stdout = JSON.stringify(replies?.[words[1] ?? ''] ?? {})
    const ended = replies ? { exitCode: 0, stderr: '' } : { exitCode: 127, stderr: 'not found\n' }
    return { value: { ...ended, stdout, isStdoutTruncated: false, isStderrTruncated: false } }
  })
  return { runs, statuses, commands, clock: mock.clock(on) }
}

test('the app gets the terminal, and is no command of the agent', async ($, on) => {
  const { runs } = standIn(on, { command: { open: ['open', 'abc', '--review'] } })
  await $.session.start(START)
  expect((await $.command.run(typed('review'))).text).toContain('Closed.')
  const opened = runs.find((run) => run.words === 'open abc --review')
  expect(opened?.init).toEqual({ terminal: true, env: { TURNBACK_OPENED_FROM: 'abc' } })
})

test('the status line is worked out after a turn, and nothing waits for it', async ($, on) => {
  const { runs, statuses, clock } = standIn(on, { status: { text: '2 hunks unread' } })
  await $.session.start(START)
  await $.turn.complete({ ...TURN, agentId: 'a subagent' })
  await $.turn.complete(TURN)
  expect(runs).toEqual([])
  await clock.advance(1)
  expect(statuses).toEqual(['2 hunks unread'])
})

test('in a run of turnback’s own it does nothing', async ($, on) => {
  const { runs, commands, clock } = standIn(on, {}, { TURNBACK_OWN_RUN: '1' })
  await $.session.start(START)
  await $.turn.complete(TURN)
  await clock.advance(60_000)
  expect([runs, commands]).toEqual([[], []])
})

test('once turnback is gone, only a typed command says so', async ($, on) => {
  const { statuses, clock } = standIn(on)
  await $.session.start(START)
  await $.turn.complete(TURN)
  await clock.advance(1)
  expect(statuses).toEqual([undefined])
  expect((await $.command.run(typed('undo'))).text).toContain('If turnback is gone, delete')
})
