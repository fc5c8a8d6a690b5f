// The manual's examples, word for word but for the name of the registry.
import assert from 'node:assert/strict'
import { symlinkSync, writeFileSync } from 'node:fs'
import { after, before, test } from 'node:test'
import { Service, bash, example, makeFolder, token } from './support.mjs'

const service = new Service()
const cwd = makeFolder()

before(async () => {
  await service.start()
  await bash(`mkdir package
    echo '{"name": "greeting", "version": "1.0.0"}' >package/package.json
    echo 'module.exports = "hello from a package"' >package/index.js
    tar -czf "$POSTERN_TESTNET/files/greeting.tgz" package
    git init -q app && cd app
    echo '{"dependencies": {"greeting": "http://example.test/greeting.tgz"}, "scripts": {"test": "node test.js"}}' >package.json
    printf 'audit=false\\nupdate-notifier=false\\n' >.npmrc
    echo 'require("http").createServer((asked, answer) => {
      console.log("served", asked.url); answer.end(require("greeting")) }).listen(process.env.PORT)' >server.js
    echo 'fetch("http://localhost:3000/test").then(answer => answer.text()).then(text => console.log("tested:", text))' >test.js
    git add . && git -c user.name=test -c user.email=test@example.test commit -qm app
    git archive HEAD >app.tar`, { cwd })
})
after(() => service.stop())

const job = (page, language) => example(page, language).replace('registry.example.com', 'example.test')

function assertJobIsDone(printed) {
  assert.match(printed, /tested: hello from a package/)
  assert.match(printed, /served \/test/)
}

test('the job of the manual, with curl', async () => {
  const api = example('service.md', 'sh').match(/^api\(\).*/m)[0].replace('127.0.0.1:8080', service.address)
  const printed = await bash(`${api}\n${job('sessions.md', 'sh')}`, { cwd: `${cwd}/app`, env: { ...process.env, SANDBOX_WORKER_TOKEN: token } })
  assertJobIsDone(printed)
  assert.match(printed, /\nhttp:\/\/\S+\ndeleted\n$/)
  assert((await service.api('/v1/workspaces/app/files/node_modules')).entries.some(({ name }) => name === 'greeting'))
})

test("the job of the manual, with E2B's SDK", async () => {
  writeFileSync(`${cwd}/app/job.mjs`, job('e2b.md', 'js'))
  symlinkSync(`${process.cwd()}/node_modules`, `${cwd}/node_modules`)
  assertJobIsDone(await bash(`${process.execPath} job.mjs`, { cwd: `${cwd}/app` }))
})
