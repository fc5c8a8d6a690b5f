import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { after, before, test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { ALL_TRAFFIC, AuthenticationError, CommandExitError, FileNotFoundError, Sandbox, SandboxNotFoundError, TimeoutError } from 'e2b'
import { Service, eventually } from './support.mjs'

const service = new Service()
before(() => service.start({ ceiling: 'example.test\nlisted.example.test\n', presets: { own: 'example.test' } }))
after(() => service.stop())

const said = async (sandbox, line, options) => (await sandbox.commands.run(line, options)).stdout
const reaches = async (sandbox, host) => (await said(sandbox, `curl -so /dev/null -w '%{http_code}' http://${host}/ || true`)) === '200'
const sleepers = async (sandbox) => (await said(sandbox, "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -x '100[0-9]' | sort | xargs")).trim()

test('a sandbox is created, found, listed, extended and killed', async () => {
  const metadata = { job: 'a & b=100%' }
  const made = []
  for (const each of [metadata, { job: 'other' }, metadata]) made.push(await Sandbox.create({ metadata: each, envs: { A: 'b' } }))
  const pages = Sandbox.list({ query: { metadata }, limit: 1 })
  const listed = []
  while (pages.hasNext) listed.push(...(await pages.nextItems()))
  assert.deepEqual(listed.map((each) => [each.sandboxId, each.metadata]), [[made[2].sandboxId, metadata], [made[0].sandboxId, metadata]])

  const sandbox = await Sandbox.connect(made[0].sandboxId, { timeoutMs: 1000 })
  const secondsLeft = async () => ((await sandbox.getInfo()).endAt - Date.now()) / 1000
  assert(await secondsLeft() > 100, 'connect never shortens its life')
  await sandbox.setTimeout(1_000_000)
  assert(await secondsLeft() > 800)
  await assert.rejects(sandbox.setTimeout(100_000_000), /ceiling/)
  assert.equal(await said(sandbox, 'echo $A ~ $PWD'), 'b /home/user /home/user\n')

  const waiting = assert.rejects((await sandbox.commands.run('sleep 1000', { background: true })).wait(), /reason deleted/)
  assert.deepEqual([await sandbox.isRunning(), await sandbox.kill(), await sandbox.isRunning(), await sandbox.kill()], [true, true, false, false])
  await waiting
  await assert.rejects(Sandbox.connect(sandbox.sandboxId), SandboxNotFoundError)
  await assert.rejects(sandbox.files.exists('/tmp'), /was not found/)
  await made[1].setTimeout(1000)
  await eventually(async () => !(await made[1].isRunning()))
})

test('commands give their output, status, input and end', async () => {
  const sandbox = await Sandbox.create()
  assert.equal(await said(sandbox, 'echo $B $PWD; cat', { envs: { B: 'ü' }, cwd: '/tmp' }), 'ü /tmp\n')
  await assert.rejects(sandbox.commands.run('echo no >/dev/stderr; exit 3'),
    (error) => error instanceof CommandExitError && error.exitCode === 3 && error.stderr === 'no\n')
  let size = 0
  await sandbox.commands.run('head -c 20000000 /dev/zero', { onStdout: async (text) => { size += text.length; await sleep(1) } })
  assert.equal(size, 20_000_000)

  const cat = await sandbox.commands.run('cat', { background: true, stdin: true })
  await cat.sendStdin('one ')
  await eventually(() => cat.stdout === 'one ')
  assert.deepEqual((await sandbox.commands.list()).map(({ pid, args }) => [pid, args.at(-1)]), [[cat.pid, 'cat']])
  await cat.disconnect()
  const again = await sandbox.commands.connect(cat.pid)
  const input = sandbox.commands.streamInput(cat.pid)
  await input.send('two')
  await input.close()
  await again.closeStdin()
  assert.equal((await again.wait()).stdout, 'two')
  assert.equal(await sandbox.commands.kill(cat.pid), false)
  const all = await Promise.all(Array.from({ length: 60 }, (_, number) => said(sandbox, `echo ${number}`)))
  assert.deepEqual(all.map(Number), [...all.keys()])
})

test('a kill or a timeout ends all that a command has started, and an exit does not', async () => {
  const sandbox = await Sandbox.create()
  await sandbox.commands.run('nohup sleep 1001 >/dev/null 2>&1 &')
  const killed = await sandbox.commands.run('setsid sleep 1002 & sleep 1003; true', { background: true })
  await eventually(async () => (await sleepers(sandbox)) === '1001 1002 1003')
  assert.equal(await killed.kill(), true)
  await assert.rejects(killed.wait(), { exitCode: -1 })
  await assert.rejects(sandbox.commands.run('setsid sleep 1004 &', { timeoutMs: 500 }), TimeoutError)
  await eventually(async () => (await sleepers(sandbox)) === '1001')
})

test('a terminal takes keys, and changes its size', async () => {
  const sandbox = await Sandbox.create()
  let screen = ''
  const terminal = await sandbox.pty.create({ cols: 90, rows: 20, onData: (bytes) => { screen += Buffer.from(bytes) } })
  await sandbox.pty.sendInput(terminal.pid, Buffer.from('stty size\n'))
  await eventually(() => screen.includes('20 90'))
  await sandbox.pty.resize(terminal.pid, { cols: 100, rows: 50 })
  await sandbox.pty.sendInput(terminal.pid, Buffer.from('stty size; exit\n'))
  assert.equal((await terminal.wait()).exitCode, 0)
  assert.match(screen, /50 100/)
})

test('files are written, read, listed, moved and removed', async () => {
  const sandbox = await Sandbox.create()
  const { files } = sandbox
  assert.equal((await files.write('a/b.txt', 'a longer text')).path, '/home/user/a/b.txt')
  await files.write('~/a/b.txt', 'short')
  await files.write([{ path: '/tmp/q "ü" 100%.txt', data: '\r\n--' }, { path: 'a/c/empty', data: '' }])
  assert.equal(await said(sandbox, 'cat /home/user/a/b.txt /tmp/q*; ln -s b.txt a/link'), 'short\r\n--')
  assert.deepEqual([await files.read('/tmp/q "ü" 100%.txt'), await files.read('a/c/empty'), await files.read('a/link')], ['\r\n--', '', 'short'])
  const bytes = randomBytes(20_000_000)
  for (const options of [{}, { useOctetStream: true }, { gzip: true }]) {
    await files.write('big', new Blob([bytes]), options)
    assert(bytes.equals(await files.read('big', { format: 'bytes' })))
  }
  assert.deepEqual((await files.list('a', { depth: 2 })).map(({ path, type }) => `${path.slice(11)} ${type}`),
    ['a/b.txt file', 'a/c dir', 'a/c/empty file', 'a/link symlink'])
  const { size, permissions, modifiedTime } = await files.getInfo('a/b.txt')
  assert.deepEqual([size, permissions, Date.now() - modifiedTime < 600_000], [5, '-rw-r--r--', true])
  assert.deepEqual([await files.makeDir('x/y'), await files.makeDir('x/y')], [true, false])
  assert.equal((await files.rename('a', 'x/z/a')).path, '/home/user/x/z/a')
  await files.remove('x/z')
  assert.deepEqual([await files.exists('x/y'), await files.exists('x/z'), await files.exists('a')], [true, false, false])
  for (const missing of [files.read, files.list, files.getInfo]) await assert.rejects(missing.call(files, 'missing'), FileNotFoundError)
  await assert.rejects(files.read(`${service.folder}/ceiling`), FileNotFoundError)
  await assert.rejects(files.write('/usr/planted', 'x'), /Read-only|denied/)
})

test('an upload that is cut off changes nothing', async () => {
  const { files } = await Sandbox.create()
  await files.write('old', 'kept')
  async function* broken() {
    yield randomBytes(1_000_000)
    await sleep(300)
    throw new Error('the source has failed')
  }
  for (const name of ['old', 'new']) await assert.rejects(files.write(name, broken()))
  await eventually(async () => !(await files.exists('new')))
  assert.equal(await files.read('old'), 'kept')
})

test('a watch sees changes at any depth, and ends when it is stopped', async () => {
  const sandbox = await Sandbox.create()
  const seen = new Set()
  const watch = await sandbox.files.watchDir('.', ({ type, name }) => seen.add(`${type} ${name}`), { recursive: true })
  await sandbox.commands.run('mkdir -p d/e; touch d/e/f')
  await eventually(() => seen.has('create d/e/f'))
  await sandbox.commands.run('echo x >d/e/f; mv d/e/f d/g; rm d/g')
  await eventually(() => ['write d/e/f', 'rename d/e/f', 'create d/g', 'remove d/g'].every((change) => seen.has(change)))
  await watch.stop()
  await eventually(async () => (await service.api(`/v1/sessions/${sandbox.sandboxId}`)).runs.running === 0)
  await assert.rejects(sandbox.files.watchDir('missing', () => {}), FileNotFoundError)
})

test('nothing is allowed by default, and never more than the ceiling', async () => {
  const reached = async (sandbox) => Promise.all(['example.test', 'listed.example.test', 'other.example.test'].map((host) => reaches(sandbox, host)))
  const closed = await Sandbox.create()
  assert.deepEqual(await reached(closed), [false, false, false])
  await closed.updateNetwork({ allowOut: ['@own'], denyOut: [ALL_TRAFFIC] })
  assert.deepEqual(await reached(closed), [true, false, false])
  assert.deepEqual(await reached(await Sandbox.create({ allowInternetAccess: true })), [true, true, false])
  assert.deepEqual(await reached(await Sandbox.create({ network: { allowOut: [ALL_TRAFFIC], denyOut: ['example.test'] } })), [false, true, false])
  await assert.rejects(Sandbox.create({ network: { allowOut: ['other.example.test'] } }), /ceiling/)
  await assert.rejects(closed.updateNetwork({ allowOut: ['other.example.test'] }), /ceiling/)
  const asOlderClient = await fetch(`http://${service.e2b}/sandboxes`,
    { method: 'POST', headers: { 'x-api-key': process.env.E2B_API_KEY }, body: '{"allow_internet_access": true}' })
  assert.deepEqual(await reached(await Sandbox.connect((await asOlderClient.json()).sandboxID)), [false, false, false])
})

test('what is not offered says so', async () => {
  const sandbox = await Sandbox.create()
  for (const attempt of [() => Sandbox.create('my-template'), () => sandbox.createSnapshot(), () => sandbox.pause(), () => sandbox.getMetrics(),
    () => sandbox.commands.run('id', { user: 'root' }), () => sandbox.files.read('/etc/passwd', { user: 'root' }),
    () => sandbox.files.list('/', { user: 'root' }), () => Sandbox.create({ lifecycle: { onTimeout: 'pause' } }),
    () => Sandbox.create({ network: { egressProxy: { address: 'example.test:1080' } } })]) await assert.rejects(attempt, /Postern does not offer/)
})

test("the key is the worker's token, and a sandbox's token opens no other", async () => {
  await assert.rejects(Sandbox.create({ apiKey: 'wrong' }), AuthenticationError)
  const [one, other] = [await Sandbox.create(), await Sandbox.create()]
  const status = async (id, key) => (await fetch(`http://${service.e2b}/files?path=/etc/passwd`, { headers: { 'e2b-sandbox-id': id, 'x-access-token': key } })).status
  assert.deepEqual([await status(one.sandboxId, one.envdAccessToken), await status(other.sandboxId, one.envdAccessToken), await status(one.sandboxId, '')], [200, 401, 401])
})

test('a sandbox and its commands outlive the worker', async () => {
  const sandbox = await Sandbox.create()
  const cat = await sandbox.commands.run('cat', { background: true, stdin: true })
  const lost = assert.rejects(cat.wait())
  await service.restartWorker()
  await lost
  const again = await (await Sandbox.connect(sandbox.sandboxId)).commands.connect(cat.pid)
  await again.sendStdin('still here')
  await again.closeStdin()
  assert.equal((await again.wait()).stdout, 'still here')
})

test('the rule on executables holds', async (t) => {
  const without = await new Service().start({ programs: [] })
  t.after(() => without.stop())
  await assert.rejects((await Sandbox.create()).commands.run('true'), /\/sandbox\/bin\/bash" is not one of/)
})
