import assert from 'node:assert/strict'
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'

export const token = 'a-token-for-the-tests'

export const makeFolder = () => mkdtempSync(`${process.env.HOME}/case-`)

export async function bash(script, options = {}) {
  return (await promisify(execFile)('bash', ['-eo', 'pipefail', '-c', script], options)).stdout
}

export async function eventually(holds) {
  for (const deadline = Date.now() + 120_000; !(await holds()); await sleep(20)) assert(Date.now() < deadline, `never: ${holds}`)
}

// The first example in that language on a page of the manual.
export const example = (page, language) => readFileSync(`docs/${page}`, 'utf8').split('```' + language + '\n')[1].split('```')[0]

async function start(words) {
  const child = spawn('postern', words, { env: { ...process.env, SANDBOX_WORKER_TOKEN: token }, stdio: ['ignore', 'ignore', 'pipe'] })
  child.said = ''
  child.stderr.on('data', (piece) => (child.said += piece))
  await eventually(() => child.said.includes('listening on') || child.exitCode !== null)
  assert.equal(child.exitCode, null, child.said)
  return child
}

async function stop(child, signal = 'SIGTERM') {
  if (child.kill(signal)) await once(child, 'exit')
}

// A supervisor that offers bash, and a worker. The SDK's variables point to it.
export class Service {
  folder = makeFolder()

  async start({ ceiling = '*:*', presets = {}, programs = ['bash'] } = {}) {
    for (const name of ['programs', 'presets']) mkdirSync(`${this.folder}/${name}`)
    for (const name of programs) symlinkSync(`/bin/${name}`, `${this.folder}/programs/${name}`)
    for (const [name, rules] of Object.entries(presets)) writeFileSync(`${this.folder}/presets/${name}.txt`, rules)
    writeFileSync(`${this.folder}/ceiling`, ceiling)
    const paths = Object.entries({ socket: 'socket', state: 'state', executables: 'programs', ceiling: 'ceiling', presets: 'presets' })
    this.supervisor = await start(['supervisor', '--profile', 'dev', ...paths.map(([flag, name]) => `--${flag}=${this.folder}/${name}`)])
    await this.startWorker('127.0.0.1:0')
    return this
  }

  async startWorker(e2b) {
    this.worker = await start(['worker', `--socket=${this.folder}/socket`, '--listen=127.0.0.1:0', `--e2b-listen=${e2b}`])
    this.address = this.worker.said.match(/listening on (\S+)/)[1]
    this.e2b = this.worker.said.match(/protocol on (\S+)/)[1]
    Object.assign(process.env, { E2B_API_URL: `http://${this.e2b}`, E2B_SANDBOX_URL: `http://${this.e2b}`, E2B_API_KEY: token })
  }

  async restartWorker() {
    await stop(this.worker, 'SIGKILL')
    await this.startWorker(this.e2b)
  }

  async stop() {
    await stop(this.worker)
    await stop(this.supervisor)
    assert.equal(this.supervisor.exitCode, 0, this.supervisor.said)
  }

  async api(path, body, method = body ? 'POST' : 'GET') {
    const headers = { authorization: `Bearer ${token}` }
    return (await fetch(`http://${this.address}${path}`, { method, headers, body: body && JSON.stringify(body) })).json()
  }
}
