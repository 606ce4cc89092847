#!/bin/sh
# Deploys an image as a service and waits until it has rolled out. It needs curl 7.55 and a POSIX system.
# Exits with 0 on success, 1 if the deploy failed, and 2 if it was refused or its outcome is not known.
# In a GitHub Actions job with `id-token: write`, leave out FAIRLEAD_TOKEN, and it uses the job's own.
set -eu

usage='usage: FAIRLEAD_URL=https://HOST FAIRLEAD_TOKEN=KEY ci-deploy.sh CLUSTER NAMESPACE NAME IMAGE [PORT]'
# A key of its own makes this script's retries safe. One that names the CI job makes the job's safe too.
key=${IDEMPOTENCY_KEY:-$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')}
timeout=${TIMEOUT_SECONDS:-900}
retries=${RETRIES:-60}

give_up() {
  printf 'ci-deploy: %s\n' "$1" >&2
  exit 2
}

json_string() {
  printf '"%s"' "$(printf '%s\n' "$1" | sed 's/[\\"]/\\&/g')"
}

# Prints, in order, each string in the last answer whose key matches the pattern $1.
strings_at() {
  printf '%s\n' "$answer" | awk -v keys="^($1)\$" '{
    gsub(/\\\\/, "\001"); gsub(/\\"/, "\002"); count = split($0, part, "\"")
    for (i = 2; i < count; i += 2) if (part[i] ~ keys && part[i + 1] == ":") {
      text = part[i + 2]; gsub(/\\n/, "\n", text); gsub(/\\t/, "\t", text); print text
    }
  }' | tr '\001\002' '\134"'
}

# Prints the token. A job's own lasts only minutes, so each request gets a new one.
token() {
  [ -z "${FAIRLEAD_TOKEN:-}" ] || { printf '%s\n' "$FAIRLEAD_TOKEN" && return; }
  answer=$(
    curl --silent --show-error --fail --retry 5 --max-time 30 --header @- \
      --get --data-urlencode "audience=${FAIRLEAD_AUDIENCE:-fairlead}" --url "$ACTIONS_ID_TOKEN_REQUEST_URL" <<EOF
Authorization: Bearer ${ACTIONS_ID_TOKEN_REQUEST_TOKEN:-}
EOF
  ) && answer=$(printf '%s' "$answer" | tr -d ' \n') && strings_at value
}

# Sends the operation $1 with the variables $2 and sets `answer`, trying again while the gateway is out of reach.
ask() {
  tries=0
  while :; do
    bearer=$(token) || give_up 'GitHub has given the job no token'
    # The token goes on standard input, since any user can read a process's arguments.
    answer=$(
      curl --silent --show-error --connect-timeout 10 --max-time 70 --write-out '\n%{http_code}' \
        --header @- --header 'Content-Type: application/json' \
        --data "{\"query\":\"$1\",\"variables\":$2}" --url "${FAIRLEAD_URL%/}/graphql" <<EOF
Authorization: Bearer $bearer
EOF
    ) || answer=000
    http=$(printf '%s\n' "$answer" | tail -n 1)
    case $http:$answer in
      000:* | 429:* | 50[234]:* | *'"code":"UNAVAILABLE"'*) ;;
      *'"errors":['*) give_up "$(strings_at code | head -n 1): $(strings_at message | head -n 1)" ;;
      200:*) return ;;
      *) give_up "$FAIRLEAD_URL answered with HTTP $http" ;;
    esac
    [ $((tries += 1)) -le "$retries" ] || give_up "$FAIRLEAD_URL is unavailable. $(strings_at message | head -n 1)"
    echo 'The gateway is unavailable; trying again' >&2
    sleep 2
  done
}

login=${FAIRLEAD_TOKEN:-${ACTIONS_ID_TOKEN_REQUEST_URL:-}}
case $#:${FAIRLEAD_URL:+url}:${login:+token} in [45]:url:token) ;; *) give_up "$usage" ;; esac
case $*$key in *[[:cntrl:]]*) give_up 'an argument or IDEMPOTENCY_KEY holds a control character' ;; esac
for number in "${5:-1}" "$timeout"; do
  case $number in 0* | *[!0-9]*) give_up "PORT and TIMEOUT_SECONDS take a positive number, not $number" ;; esac
done

name=$(json_string "$3")
ask 'mutation ($input: DeployStartInput!) { deployStart(input: $input) { run { id } } }' "{\"input\": {
  \"cluster\": $(json_string "$1"), \"namespace\": $(json_string "$2"), \"name\": $name,
  \"apps\": [{\"name\": $name, \"type\": \"SERVICE\", \"image\": $(json_string "$4"), \"port\": ${5:-null}}],
  \"timeoutSeconds\": $timeout, \"idempotencyKey\": $(json_string "$key")}}"
run=$(strings_at id)
printf 'Deploying %s as %s\n' "$4" "$run"

# Each wait is shorter than the minute after which proxies commonly hang up.
fields='status error problems { code message hint } log(last: 30) { text }'
while :; do
  ask "query (\$id: ID!) { run(id: \$id, waitSeconds: 50) { $fields } }" "{\"id\": $(json_string "$run")}"
  status=$(strings_at status)
  case $status in
    QUEUED | RUNNING) echo "Still $status" ;;
    '') give_up "there is no run $run" ;;
    *) break ;;
  esac
done

strings_at text
echo "$status"
[ "$status" = SUCCEEDED ] && exit 0
strings_at 'error|code|message|hint' >&2
exit 1
