import assert from 'node:assert/strict'
import { createHash, randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { after, before, test } from 'node:test'
import { Service, eventually, token } from './support.mjs'

const service = new Service()
before(() => service.start())
after(() => service.stop())

async function start(line, fields) {
  return (await service.api('/v1/runs', { capability: 'exec_argv', argv: ['/sandbox/bin/bash', '-c', line], detach: true, ...fields })).runId
}

async function attach(id, query = '', key = token) {
  const socket = new WebSocket(`ws://${service.address}/v1/runs/${id}/attach${query}`, { headers: { authorization: `Bearer ${key}` } })
  const events = []
  socket.onmessage = ({ data }) => events.push(JSON.parse(data))
  const closed = once(socket, 'close')
  await new Promise((resolve, reject) => Object.assign(socket, { onopen: resolve, onerror: reject }))
  const text = () => events.map(({ data }) => data ?? '').join('')
  return {
    socket, events, text,
    send: (message) => socket.send(JSON.stringify(message)),
    sees: (piece) => eventually(() => text().includes(piece)),
    async result() {
      assert.equal((await closed)[0].code, 1000)
      assert.equal(events.at(-1).event, 'result')
      return events.at(-1)
    },
  }
}

for (const where of ['in a session', 'in a sandbox of its own']) {
  const place = async () => (where === 'in a session' ? { session: (await service.api('/v1/sessions', {})).id } : {})

  test(`a terminal ${where} has a size, keys and job control`, async () => {
    const shell = await attach(await start('exec bash --norc -i', { ...(await place()), terminal: { columns: 100, rows: 30 } }))
    shell.send({ event: 'stdin', data: 'stty size\n' })
    await shell.sees('30 100')
    shell.send({ event: 'resize', columns: 120, rows: 40 })
    shell.send({ event: 'stdin', data: "stty size; sh -c 'echo $((6 * 7)); exec sleep 1000'\n" })
    await shell.sees('40 120\r\n42')
    shell.send({ event: 'stdin', data: '\x03' })
    await eventually(() => /\$ $/.test(shell.text()))
    shell.send({ event: 'stdin', data: 'exit $?\n' })
    assert.equal((await shell.result()).exitCode, 130)
  })

  test(`input of any size reaches a run ${where}, in order`, async () => {
    const run = await attach(await start('sleep 0.3; sha256sum', { ...(await place()), stdin: 'first', openStdin: true }))
    const hash = createHash('sha256').update('first')
    for (let count = 0; count < 20; ++count) {
      const bytes = randomBytes(300_000)
      hash.update(bytes)
      run.send({ event: 'stdin', dataBase64: bytes.toString('base64') })
    }
    run.send({ event: 'stdin', end: true })
    assert.equal((await run.result()).exitCode, 0)
    assert.equal(run.text(), `${hash.digest('hex')}  -\n`)
  })

  test(`a run ${where} outlives its attachment, and takes signals from the next`, async () => {
    const id = await start('trap "echo two; exit 7" USR1; echo one; read line', { ...(await place()), openStdin: true })
    const first = await attach(id)
    await first.sees('one')
    first.socket.close()
    const second = await attach(id, `?from=${first.events.at(-1).offset}`)
    second.send({ event: 'signal', signal: 'SIGUSR1' })
    assert.equal((await second.result()).exitCode, 7)
    assert.equal(second.text(), 'two\n')
  })
}

test('a wrong message is named, and the connection goes on', async () => {
  const run = await attach(await start('sleep 1000'))
  run.socket.send('{"event": oops}')
  for (const message of [{ event: 'stdin', data: 'x' }, { event: 'resize', columns: 1, rows: 1 }, { event: 'signal', signal: 'SIGNOPE' },
    { event: 'signal' }, { event: 'signal', signal: 15 }]) run.send(message)
  assert.equal((await run.result()).signal, 15)
  assert.match(run.events.filter(({ event }) => event === 'rejected').map(({ error }) => error.message).join('\n'),
    /^the body is not JSON.*column 11\nthe run takes no input.*\nthe run has no terminal\nsignal: there is none.*\nsignal: is missing$/)
})

test('attach needs the token, and a run', async () => {
  const id = await start('echo done')
  await assert.rejects(attach(id, '', 'wrong'))
  await assert.rejects(attach('unknown'))
  assert.equal((await (await attach(id)).result()).exitCode, 0)
})
