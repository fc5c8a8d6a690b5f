import assert from 'node:assert/strict'
import { existsSync, readFileSync, writeFileSync } from 'node:fs'
import { test } from 'node:test'
import { Client as NewerClient } from '@modelcontextprotocol/client'
import { StdioClientTransport as NewerTransport } from '@modelcontextprotocol/client/stdio'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { bash, eventually, example, makeFolder } from './support.mjs'

async function connect(t, args) {
  const client = new Client({ name: 'test', version: '1' })
  await client.connect(new StdioClientTransport({ command: 'postern', args, env: process.env, stderr: 'ignore' }))
  t.after(() => client.close())
  client.use = async (name, given, options) => {
    const { content, isError } = await client.callTool({ name, arguments: given }, undefined, options)
    return (isError ? 'ERROR ' : '') + content[0].text
  }
  client.exec = (command, more, options) => client.use('exec', { command, ...more }, options)
  return client
}

// Gives the lines that the server prints for these. Each is one message, or a batch.
async function exchange(...lines) {
  const cwd = makeFolder()
  const whole = (message) => (Array.isArray(message) ? message.map(whole) : { jsonrpc: '2.0', ...message })
  writeFileSync(`${cwd}/lines`, lines.map((line) => JSON.stringify(whole(line))).join('\n'))
  return (await bash('postern mcp <lines', { cwd })).trim().split('\n').map(JSON.parse)
}

const exec = (id, command) => ({ id, method: 'tools/call', params: { name: 'exec', arguments: { command } } })

test('the tools share one sandbox', async (t) => {
  const client = await connect(t, ['mcp', '--env', 'A=b'])
  assert.deepEqual((await client.listTools()).tools.map(({ name }) => name), ['exec', 'read_file', 'write_file', 'list_files'])
  assert.match(await client.use('write_file', { path: 'site/index.html', content: 'grüß' }), /^Wrote 6 bytes/)
  assert.match(await client.exec('python3 -m http.server -d site 8000 &'), /^Exit status 0. Something goes on/)
  assert.equal(await client.exec('curl -s --retry 60 --retry-connrefused --retry-delay 1 localhost:8000; cat; echo $A >&2; exit 2', { stdin: '!' }),
    'ERROR grüß!\nStandard error:\nb\nExit status 2.')
  assert.equal(await client.use('read_file', { path: '/workspace/site/index.html' }), 'grüß')
  assert.equal(await client.use('list_files', { depth: 2 }), 'site/\nsite/index.html (6 bytes)\n')
  assert.match(await client.use('read_file', { path: `${process.cwd()}/support.mjs` }), /^ERROR .*No such file/)
  assert.match(await client.use('write_file', { path: '/usr/x', content: '' }), /^ERROR .*protects that path/)
  assert.match(await client.use('exec', { cmd: 'ls' }), /^ERROR .*command: is missing/)
  await assert.rejects(client.use('fetch', {}), /no tool "fetch"/)
})

test('every result is bounded, and says how to get the rest', async (t) => {
  const client = await connect(t, ['mcp'])
  const flood = await client.exec('echo first; head -c 50000000 /dev/urandom; echo last')
  assert(flood.length < 31_000)
  assert.match(flood, /^first\n.*\[49970011 bytes are left out here\].*last\nExit status 0.$/s)
  await client.exec('yes üü | head -c 100000 >long; mkdir many; cd many; seq 3000 | xargs touch')
  const [, start, offset] = (await client.use('read_file', { path: 'long' })).match(/^(.*)\n\[The file goes on.* (\d+).\]$/s)
  assert.equal(start + await client.use('read_file', { path: 'long', offset: Number(offset) }), 'üü\n'.repeat(20_000))
  assert.match(await client.use('list_files', { path: 'many' }), /^(.*\n){1000}\[There are more/)
  assert.match(await client.use('read_file', { path: '/bin/sh' }), /^ERROR That is not a text file/)
})

test('a cancel or a timeout ends that call with its descendants, and no other', async (t) => {
  const client = await connect(t, ['mcp'])
  const sleepers = async () => (await client.exec("cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -x '100[0-9]' | sort | xargs")).split('\n')[0]
  await client.exec('sleep 1001 >/dev/null 2>&1 &')
  const cancel = new AbortController()
  const cancelled = assert.rejects(client.exec('setsid sleep 1002 & sleep 1003; true', {}, { signal: cancel.signal }))
  await eventually(async () => (await sleepers()) === '1001 1002 1003')
  cancel.abort()
  await cancelled
  assert.match(await client.exec('echo so far; sleep 1004', { timeout_seconds: 4 }), /^ERROR so far\nThe command was killed after 4 seconds/)
  await eventually(async () => (await sleepers()) === '1001')
})

test('a refusal says what to ask the user for, and that then works', async (t) => {
  const client = await connect(t, ['mcp', '--allow', 'example.test'])
  assert.match(client.getInstructions(), /allows only: example.test/)
  const refused = await client.exec('curl -fs http://listed.example.test/')
  assert.match(refused, /^ERROR .*refused listed.example.test:80 .*--allow listed.example.test allows it.*will not help/s)
  assert.match(await client.exec('curl -fs http://example.test/'), /^hello from example.test\nExit status 0.$/)
  await bash(refused.match(/`(postern allow .*?)`/)[1].replace('RULE', 'listed.example.test'))
  assert.match(await client.exec('curl -fs http://listed.example.test/'), /^hello from/)
})

test("the manual's configuration keeps changes for a review", async (t) => {
  const cwd = makeFolder()
  writeFileSync(`${cwd}/notes`, 'old')
  await bash('git init -q', { cwd })
  const { args } = JSON.parse(example('mcp.md', 'json').replace('/home/you/app', cwd)).mcpServers.sandbox
  await (await connect(t, args)).close()
  assert(!(await bash('postern ps')).includes(cwd), 'an unused review is removed')
  const client = await connect(t, args)
  await client.use('write_file', { path: 'notes', content: 'new' })
  assert.equal(await client.exec('touch made; pwd; cat notes'), `${cwd}\nnew\nExit status 0.`)
  await client.use('write_file', { path: '.git/hooks/pre-commit', content: 'x' })
  await client.close()
  assert.deepEqual([readFileSync(`${cwd}/notes`, 'utf8'), existsSync(`${cwd}/made`)], ['old', false])
  await bash(`postern apply ${(await bash('postern ps')).split('\n').find((line) => line.includes(cwd)).split(' ')[0]}`, { cwd })
  assert.deepEqual([readFileSync(`${cwd}/notes`, 'utf8'), existsSync(`${cwd}/made`)], ['new', true])
  assert(!existsSync(`${cwd}/.git/hooks/pre-commit`))
})

test('a wrong line gets an error, and calls are answered before the end', async () => {
  const printed = await bash(`{ echo '{oops'; echo; echo '[]'; head -c 17000000 /dev/zero | tr '\\0' x; echo
    printf '%s\\r\\n' '{"jsonrpc": "2.0", "id": 1, "method": "resources/list"}'
    printf '%s' '{"jsonrpc": "2.0", "id": "last", "method": "tools/call", "params": {"name": "exec", "arguments": {"command": "sleep 0.2"}}}'
    } | postern mcp`)
  assert.deepEqual(printed.trim().split('\n').map(JSON.parse).map(({ id, error }) => [id, error?.code]),
    [[undefined, -32700], [undefined, -32600], [undefined, -32600], [1, -32601], ['last', undefined]])
})

test('a client of the revision 2026-07-28 needs no handshake', async (t) => {
  const client = new NewerClient({ name: 'test', version: '1' }, { versionNegotiation: { mode: { pin: '2026-07-28' } } })
  await client.connect(new NewerTransport({ command: 'postern', args: ['mcp'], env: process.env, stderr: 'ignore' }))
  t.after(() => client.close())
  assert.deepEqual([client.getNegotiatedProtocolVersion(), client.getServerVersion().name], ['2026-07-28', 'postern'])
  assert.match(client.getInstructions(), /No host on the network is allowed/)
  assert.equal((await client.listTools()).tools.length, 4)
  assert.equal((await client.callTool({ name: 'exec', arguments: { command: 'echo hello' } })).content[0].text, 'hello\nExit status 0.')
  const subscription = await client.listen({ toolsListChanged: true })
  assert.deepEqual([subscription.honoredFilter, await subscription.closed], [{}, 'graceful'])
})

test('each revision is agreed on in its own way', async () => {
  const meta = (version, capabilities) =>
    ({ _meta: { 'io.modelcontextprotocol/protocolVersion': version, 'io.modelcontextprotocol/clientCapabilities': capabilities } })
  const [unknown, ...rest] = await exchange(...[
    ['tools/list', meta('2099-01-01', {})], ['tools/list', meta('2026-07-28')], ['server/discover', {}], ['ping', meta('2026-07-28', {})],
    ['initialize', { protocolVersion: '2024-11-05' }], ['initialize', { protocolVersion: '2026-07-28' }], ['ping'],
  ].map(([method, params], id) => ({ id, method, params })))
  assert.deepEqual([unknown.error.code, unknown.error.data.requested, unknown.error.data.supported[0]], [-32022, '2099-01-01', '2026-07-28'])
  assert.deepEqual(rest.map(({ error, result }) => error?.code ?? result.protocolVersion ?? result), [-32602, -32602, -32601, '2024-11-05', '2025-11-25', {}])
})

test('a batch gets one line, without what was cancelled or needs no response', async () => {
  const cancel = { method: 'notifications/cancelled', params: { requestId: 3 } }
  const [tooLong, batch, ...more] = await exchange([cancel], Array(257).fill(cancel),
    [exec(1, 'echo one'), { id: 2, method: 'ping' }, exec(3, 'sleep 1000'), cancel, { id: 4 }])
  assert.deepEqual([tooLong.error.code, more], [-32600, []])
  assert.deepEqual(batch.map(({ id, error, result }) => [id, error?.code ?? result.content?.[0].text]).sort(),
    [[1, 'one\nExit status 0.'], [2, undefined], [4, -32600]])
})

test('a request that is wrong gets an error with its id, and half a character is no error', async () => {
  const printed = await exchange({ id: null, method: 'ping' }, { id: 1, method: 2 }, { id: 2, result: null },
    { id: 3, method: 'tools/list', params: { cursor: 'a' } }, { id: 4, method: 'tools/call', params: { name: 'exec', arguments: 'ls' } },
    exec(5, `echo '${'😀'[0]} ${'😀'[1]} \\ud83d'`))
  assert.deepEqual(printed.map(({ id, error, result }) => [id, error?.code ?? result.content[0].text]),
    [[undefined, -32600], [1, -32600], [3, -32602], [4, -32602], [5, '\ufffd \ufffd \\ud83d\nExit status 0.']])
  const pair = await bash(String.raw`echo '{"jsonrpc": "2.0", "id": "\ud83d\ude00", "method": "ping"}' | postern mcp`)
  assert.equal(JSON.parse(pair).id, '😀')
})

test('records that are meant for standard output stay out of the protocol', async () => {
  const cwd = makeFolder()
  const line = JSON.stringify({ jsonrpc: '2.0', ...exec(1, 'curl -s http://example.test/') })
  const printed = await bash(`echo '${line}' | postern mcp --allow example.test --audit - --evidence /dev/stdout 2>errors`, { cwd })
  assert.deepEqual(printed.trim().split('\n').map((each) => JSON.parse(each).id), [1])
  assert.match(readFileSync(`${cwd}/errors`, 'utf8'), /"host":"example.test".*"evidence":/s)
})
