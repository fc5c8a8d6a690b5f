# The slow checks of workspaces in Pods.
# shellcheck shell=bash disable=SC2016,SC2154

review_in_pods() {
  local in_review=(postern run "${quick[@]}" --network off --project "$WORK/project" --review --id pods --hide .env --)
  local -x GIT_AUTHOR_NAME=Tester GIT_AUTHOR_EMAIL=tester@example.test EMAIL=tester@example.test
  rm -rf project state/postern/reviews
  git init -q project && mkdir project/{source,old}
  for name in source/main old/first old/second .env; do echo before >"project/$name"; done
  git -C project add source old && git -C project commit -qm first
  (cd project/source && "${in_review[@]}" sh -ec '
    [ "$PWD" = /workspace/source ]; [ ! -e ../.env ]; echo after >main; rm -r ../old; git commit -qam second; echo x >../passing
    echo "exit 1" >../.git/hooks/pre-push' 2>&1) | tee said
  grep 'the review has' said
  "${in_review[@]}" sh -ec '[ ! -e old ]; grep -x after source/main; rm passing; mkdir old; echo new >old/third'
  [[ $(<project/source/main) == before && -e project/old/first ]]
  postern diff pods | tee said
  grep '^+after' said
  postern apply pods
  [[ $(cd project && echo * old/* && cat source/main .env && git log -1 --format=%s) == $'old source old/third\nafter\nbefore\nsecond' ]]
  [[ ! -e project/.git/hooks/pre-push ]]
}

lost_pod() {
  local status=0
  rm -rf held && mkdir held && echo before >held/file
  start postern run "${quick[@]}" --network off --workspace held -- sh -c 'echo after >file; echo x >new; echo written; sleep 600' >out 2>err
  await_output written out
  ours delete "$(run_pod)" --grace-period 1 --wait=false
  wait $! || status=$?
  ((status != 0))
  grep 'the workspace is as it was' err
  [[ $(cd held && echo * && cat file) == $'file\nbefore' ]]
  head -c 8M /dev/urandom >held/large
  exits 125 postern run "${quick[@]}" --network off --workspace held --disk 4M -- true
  grep 'limit_unavailable: the workspace cannot be copied in.*raise --disk' said
  eventually 200 nothing_is_left
}
