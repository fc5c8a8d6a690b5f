# What a reader of the manual would have: services to reach, an agent, and a project.
# shellcheck shell=bash disable=SC2016,SC2154

origins_address=192.0.2.2

start_origins() {
  local names=(api.anthropic.com api.openai.com db.example.com github.com pypi.org) alternatives
  echo "$origins_address ${names[*]}" >>"$POSTERN_TESTNET/hosts"
  printf -v alternatives 'DNS:%s,' "${names[@]}"
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=origins \
    -addext "subjectAltName=${alternatives%,}" -keyout origins.key -out origins.pem 2>/dev/null
  cat origins.pem >>"$POSTERN_TESTNET/ca.pem"

  local wheel=requests-1-py3-none-any.whl
  mkdir -p served/simple/requests requests-1.dist-info
  printf 'Metadata-Version: 2.1\nName: requests\nVersion: 1\n' >requests-1.dist-info/METADATA
  echo 'Wheel-Version: 1.0' >requests-1.dist-info/WHEEL
  /usr/bin/python3 -m zipfile -c "served/$wheel" requests-1.dist-info
  echo "<a href='/$wheel'>$wheel</a>" >served/simple/requests/index.html
  /usr/bin/python3 "$top/tests/manual/origins.py" 2>origins.log &
  eventually 60 curl -sf https://pypi.org -o /dev/null
}

write_script() { printf '%s\n' '#!/bin/sh' "${@:2}" >"$1" && chmod +x "$1"; }

# Each example gets a copy of this home, and starts in its my-project.
make_home() (
  export HOME=$scratch/template
  mkdir -p ~/{.local/bin,my-project}
  cd ~/my-project || exit
  git config --global user.name 'A. Tester'
  git config --global user.email tester@example.test
  git config --global init.defaultBranch main
  write_script ~/.local/bin/claude \
    'echo "my key is $ANTHROPIC_API_KEY"' \
    'curl -sS -H "X-API-Key: $ANTHROPIC_API_KEY" https://api.anthropic.com' \
    'cat .env' \
    'echo work >work.txt' \
    '[ ! -e curious ] || curl -sS https://docs.example.com'
  write_script agent 'echo "my key is $OPENAI_API_KEY"' 'curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" https://api.openai.com'
  printf 'all:\n\t@echo built\ntest:\n\t@curl -sS https://mirror.example.com\n' >Makefile
  echo mirror.example.com >allow.txt
  git init -q
  git add .
  git commit -qm 'The first commit'
  git clone -q --bare . "$scratch/served/acme/app"
  echo PASSWORD=swordfish >.env
)

enter_new_home() {
  HOME=$(mktemp -d "$scratch/home-XXXXXX")
  export XDG_RUNTIME_DIR=$HOME/run PATH=$HOME/.local/bin:$PATH
  cp -r "$scratch/template/." ~
  mkdir -m 700 ~/run
  cd ~/my-project || return
  : >"$scratch/seen"
  : >~/said
}
