// The timer that delivers, with turnback and the disk stood in for.
import type { On } from 'claude-code'
import { expect, mock, test } from 'claude-code/testing'

const START = { cwd: '/shop', surface: 'terminal', isInteractive: true } as const
const MAILBOX = { pid: 7, pulse: '/pulse', bells: '/bells', status: '/status' }

function standIn(on: On) {
  const world = {
    session: 'abc',
    status: 'idle',
    files: new Set(['/pulse']),
    due: [] as string[],
    isGone: false,
    takes: 0,
    beats: 0,
    submitted: [] as string[],
    clock: mock.clock(on),
  }
  mock.env(on, {})
  on('session.start', (_, e) => ({ cwd: e.cwd }))
  on('session.id', () => ({ value: world.session }))
  on('command.register', (_, e) => ({ value: { command: e.name } }))
  on('fs.exists', (_, e) => ({ value: world.files.has(e.path) }))
  on('fs.read', () => ({ value: JSON.stringify({ status: world.status }) }))
  on('fs.write', () => {
    world.beats += 1
    return { value: undefined }
  })
  on('prompt.submit', (_, e) => {
    world.submitted.push(e.text)
    return { text: e.text }
  })
  on('process.run', (_, { argv }) => {
    const isTake = argv.at(-1) === 'take'
    if (isTake) world.takes += 1
    const stdout = JSON.stringify(isTake ? { text: world.due.shift() ?? null } : MAILBOX)
    const ended = { exitCode: world.isGone ? 127 : 0, stderr: '' }
    return { value: { ...ended, stdout, isStdoutTruncated: false, isStderrTruncated: false } }
  })
  return world
}

test('an idle session with no prompt starts no process, and has a pulse', async ($, on) => {
  const world = standIn(on)
  world.files.add('/bells/another')
  await $.session.start(START)
  await world.clock.advance(21_000)
  expect([world.takes, world.beats]).toEqual([0, 4])
  world.files.clear()
  await world.clock.advance(10_000)
  expect(world.beats).toBe(4)
})

test('prompts wait while the session is busy, and then go in order', async ($, on) => {
  const world = standIn(on)
  Object.assign(world, { status: 'busy', due: ['first', 'second'] })
  world.files.add('/bells/7')
  await $.session.start(START)
  await world.clock.advance(5_000)
  expect(world.takes).toBe(0)
  world.status = 'idle'
  await world.clock.advance(5_000)
  expect(world.submitted).toEqual(['first', 'second'])
})

test('after /clear it answers to the new session', async ($, on) => {
  const world = standIn(on)
  await $.session.start(START)
  await world.clock.advance(1_000)
  Object.assign(world, { session: 'new', due: ['first'] })
  world.files.add('/bells/new')
  await world.clock.advance(1_000)
  expect(world.submitted).toEqual(['first'])
})

test('a prompt that is for another process is asked for less and less', async ($, on) => {
  const world = standIn(on)
  world.files.add('/bells/abc')
  await $.session.start(START)
  await world.clock.advance(60_000)
  expect(world.takes).toBeGreaterThan(2)
  expect(world.takes).toBeLessThan(10)
})

test('once turnback fails, the pulse stops', async ($, on) => {
  const world = standIn(on)
  await $.session.start(START)
  await world.clock.advance(1)
  world.isGone = true
  world.files.add('/bells/abc')
  await world.clock.advance(20_000)
  expect([world.beats, world.submitted]).toEqual([0, []])
})
