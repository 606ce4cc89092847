SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA drizzle;
CREATE SCHEMA graphile_worker;
CREATE TYPE graphile_worker.job_spec AS (
	identifier text,
	payload json,
	queue_name text,
	run_at timestamp with time zone,
	max_attempts smallint,
	job_key text,
	priority smallint,
	flags text[]
);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE graphile_worker._private_jobs (
    id bigint NOT NULL,
    job_queue_id integer,
    task_id integer NOT NULL,
    payload json DEFAULT '{}'::json NOT NULL,
    priority smallint DEFAULT 0 NOT NULL,
    run_at timestamp with time zone DEFAULT now() NOT NULL,
    attempts smallint DEFAULT 0 NOT NULL,
    max_attempts smallint DEFAULT 25 NOT NULL,
    last_error text,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    key text,
    locked_at timestamp with time zone,
    locked_by text,
    revision integer DEFAULT 0 NOT NULL,
    flags jsonb,
    is_available boolean GENERATED ALWAYS AS (((locked_at IS NULL) AND (attempts < max_attempts))) STORED NOT NULL,
    CONSTRAINT jobs_key_check CHECK (((length(key) > 0) AND (length(key) <= 512))),
    CONSTRAINT jobs_max_attempts_check CHECK ((max_attempts >= 1))
);
CREATE FUNCTION graphile_worker.add_job(identifier text, payload json DEFAULT NULL::json, queue_name text DEFAULT NULL::text, run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, max_attempts integer DEFAULT NULL::integer, job_key text DEFAULT NULL::text, priority integer DEFAULT NULL::integer, flags text[] DEFAULT NULL::text[], job_key_mode text DEFAULT 'replace'::text) RETURNS graphile_worker._private_jobs
    LANGUAGE plpgsql
    AS $$
declare
  v_job "graphile_worker"._private_jobs;
begin
  if (job_key is null or job_key_mode is null or job_key_mode in ('replace', 'preserve_run_at')) then
    select * into v_job
    from "graphile_worker".add_jobs(
      ARRAY[(
        identifier,
        payload,
        queue_name,
        run_at,
        max_attempts::smallint,
        job_key,
        priority::smallint,
        flags
      )::"graphile_worker".job_spec],
      (job_key_mode = 'preserve_run_at')
    )
    limit 1;
    return v_job;
  elsif job_key_mode = 'unsafe_dedupe' then
    -- Ensure all the tasks exist
    insert into "graphile_worker"._private_tasks as tasks (identifier)
    values (add_job.identifier)
    on conflict do nothing;
    -- Ensure all the queues exist
    if add_job.queue_name is not null then
      insert into "graphile_worker"._private_job_queues as job_queues (queue_name)
      values (add_job.queue_name)
      on conflict do nothing;
    end if;
    -- Insert job, but if one already exists then do nothing, even if the
    -- existing job has already started (and thus represents an out-of-date
    -- world state). This is dangerous because it means that whatever state
    -- change triggered this add_job may not be acted upon (since it happened
    -- after the existing job started executing, but no further job is being
    -- scheduled), but it is useful in very rare circumstances for
    -- de-duplication. If in doubt, DO NOT USE THIS.
    insert into "graphile_worker"._private_jobs as jobs (
      job_queue_id,
      task_id,
      payload,
      run_at,
      max_attempts,
      key,
      priority,
      flags
    )
      select
        job_queues.id,
        tasks.id,
        coalesce(add_job.payload, '{}'::json),
        coalesce(add_job.run_at, now()),
        coalesce(add_job.max_attempts::smallint, 25::smallint),
        add_job.job_key,
        coalesce(add_job.priority::smallint, 0::smallint),
        (
          select jsonb_object_agg(flag, true)
          from unnest(add_job.flags) as item(flag)
        )
      from "graphile_worker"._private_tasks as tasks
      left join "graphile_worker"._private_job_queues as job_queues
      on job_queues.queue_name = add_job.queue_name
      where tasks.identifier = add_job.identifier
    on conflict (key)
      -- Bump the updated_at so that there's something to return
      do update set
        revision = jobs.revision + 1,
        updated_at = now()
      returning *
      into v_job;
    if v_job.revision = 0 then
      perform pg_notify('jobs:insert', '{"r":' || random()::text || ',"count":1}');
    end if;
    return v_job;
  else
    raise exception 'Invalid job_key_mode value, expected ''replace'', ''preserve_run_at'' or ''unsafe_dedupe''.' using errcode = 'GWBKM';
  end if;
end;
$$;
CREATE FUNCTION graphile_worker.add_jobs(specs graphile_worker.job_spec[], job_key_preserve_run_at boolean DEFAULT false) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE plpgsql
    AS $$
begin
  -- Ensure all the tasks exist
  insert into "graphile_worker"._private_tasks as tasks (identifier)
  select distinct spec.identifier
  from unnest(specs) spec
  on conflict do nothing;
  -- Ensure all the queues exist
  insert into "graphile_worker"._private_job_queues as job_queues (queue_name)
  select distinct spec.queue_name
  from unnest(specs) spec
  where spec.queue_name is not null
  on conflict do nothing;
  -- Ensure any locked jobs have their key cleared - in the case of locked
  -- existing job create a new job instead as it must have already started
  -- executing (i.e. it's world state is out of date, and the fact add_job
  -- has been called again implies there's new information that needs to be
  -- acted upon).
  update "graphile_worker"._private_jobs as jobs
  set
    key = null,
    attempts = jobs.max_attempts,
    updated_at = now()
  from unnest(specs) spec
  where spec.job_key is not null
  and jobs.key = spec.job_key
  and is_available is not true;
  -- WARNING: this count is not 100% accurate; 'on conflict' clause will cause it to be an overestimate
  perform pg_notify('jobs:insert', '{"r":' || random()::text || ',"count":' || array_length(specs, 1)::text || '}');
  -- TODO: is there a risk that a conflict could occur depending on the
  -- isolation level?
  return query insert into "graphile_worker"._private_jobs as jobs (
    job_queue_id,
    task_id,
    payload,
    run_at,
    max_attempts,
    key,
    priority,
    flags
  )
    select
      job_queues.id,
      tasks.id,
      coalesce(spec.payload, '{}'::json),
      coalesce(spec.run_at, now()),
      coalesce(spec.max_attempts, 25),
      spec.job_key,
      coalesce(spec.priority, 0),
      (
        select jsonb_object_agg(flag, true)
        from unnest(spec.flags) as item(flag)
      )
    from unnest(specs) spec
    inner join "graphile_worker"._private_tasks as tasks
    on tasks.identifier = spec.identifier
    left join "graphile_worker"._private_job_queues as job_queues
    on job_queues.queue_name = spec.queue_name
  on conflict (key) do update set
    job_queue_id = excluded.job_queue_id,
    task_id = excluded.task_id,
    payload =
      case
      when json_typeof(jobs.payload) = 'array' and json_typeof(excluded.payload) = 'array' then
        (jobs.payload::jsonb || excluded.payload::jsonb)::json
      else
        excluded.payload
      end,
    max_attempts = excluded.max_attempts,
    run_at = (case
      when job_key_preserve_run_at is true and jobs.attempts = 0 then jobs.run_at
      else excluded.run_at
    end),
    priority = excluded.priority,
    revision = jobs.revision + 1,
    flags = excluded.flags,
    -- always reset error/retry state
    attempts = 0,
    last_error = null,
    updated_at = now()
  where jobs.locked_at is null
  returning *;
end;
$$;
CREATE FUNCTION graphile_worker.complete_jobs(job_ids bigint[]) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE sql
    AS $$
  delete from "graphile_worker"._private_jobs as jobs
    where id = any(job_ids)
    and (
      locked_at is null
    or
      locked_at < now() - interval '4 hours'
    )
    returning *;
$$;
CREATE FUNCTION graphile_worker.force_unlock_workers(worker_ids text[]) RETURNS void
    LANGUAGE sql
    AS $$
update "graphile_worker"._private_jobs as jobs
set locked_at = null, locked_by = null
where locked_by = any(worker_ids);
update "graphile_worker"._private_job_queues as job_queues
set locked_at = null, locked_by = null
where locked_by = any(worker_ids);
$$;
CREATE FUNCTION graphile_worker.permanently_fail_jobs(job_ids bigint[], error_message text DEFAULT NULL::text) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE sql
    AS $$
  update "graphile_worker"._private_jobs as jobs
    set
      last_error = coalesce(error_message, 'Manually marked as failed'),
      attempts = max_attempts,
      updated_at = now()
    where id = any(job_ids)
    and (
      locked_at is null
    or
      locked_at < NOW() - interval '4 hours'
    )
    returning *;
$$;
CREATE FUNCTION graphile_worker.remove_job(job_key text) RETURNS graphile_worker._private_jobs
    LANGUAGE plpgsql STRICT
    AS $$
declare
  v_job "graphile_worker"._private_jobs;
begin
  -- Delete job if not locked
  delete from "graphile_worker"._private_jobs as jobs
    where key = job_key
    and (
      locked_at is null
    or
      locked_at < NOW() - interval '4 hours'
    )
  returning * into v_job;
  if not (v_job is null) then
    perform pg_notify('jobs:insert', '{"r":' || random()::text || ',"count":-1}');
    return v_job;
  end if;
  -- Otherwise prevent job from retrying, and clear the key
  update "graphile_worker"._private_jobs as jobs
  set
    key = null,
    attempts = jobs.max_attempts,
    updated_at = now()
  where key = job_key
  returning * into v_job;
  return v_job;
end;
$$;
CREATE FUNCTION graphile_worker.reschedule_jobs(job_ids bigint[], run_at timestamp with time zone DEFAULT NULL::timestamp with time zone, priority integer DEFAULT NULL::integer, attempts integer DEFAULT NULL::integer, max_attempts integer DEFAULT NULL::integer) RETURNS SETOF graphile_worker._private_jobs
    LANGUAGE sql
    AS $$
  update "graphile_worker"._private_jobs as jobs
    set
      run_at = coalesce(reschedule_jobs.run_at, jobs.run_at),
      priority = coalesce(reschedule_jobs.priority::smallint, jobs.priority),
      attempts = coalesce(reschedule_jobs.attempts::smallint, jobs.attempts),
      max_attempts = coalesce(reschedule_jobs.max_attempts::smallint, jobs.max_attempts),
      updated_at = now()
    where id = any(job_ids)
    and (
      locked_at is null
    or
      locked_at < NOW() - interval '4 hours'
    )
    returning *;
$$;
CREATE TABLE drizzle.__drizzle_migrations (
    id integer NOT NULL,
    hash text NOT NULL,
    created_at bigint
);
CREATE SEQUENCE drizzle.__drizzle_migrations_id_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE drizzle.__drizzle_migrations_id_seq OWNED BY drizzle.__drizzle_migrations.id;
CREATE TABLE graphile_worker._private_job_queues (
    id integer NOT NULL,
    queue_name text NOT NULL,
    locked_at timestamp with time zone,
    locked_by text,
    is_available boolean GENERATED ALWAYS AS ((locked_at IS NULL)) STORED NOT NULL,
    CONSTRAINT job_queues_queue_name_check CHECK ((length(queue_name) <= 128))
);
CREATE TABLE graphile_worker._private_known_crontabs (
    identifier text NOT NULL,
    known_since timestamp with time zone NOT NULL,
    last_execution timestamp with time zone
);
CREATE TABLE graphile_worker._private_tasks (
    id integer NOT NULL,
    identifier text NOT NULL,
    CONSTRAINT tasks_identifier_check CHECK ((length(identifier) <= 128))
);
ALTER TABLE graphile_worker._private_job_queues ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME graphile_worker.job_queues_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE VIEW graphile_worker.jobs AS
 SELECT jobs.id,
    job_queues.queue_name,
    tasks.identifier AS task_identifier,
    jobs.priority,
    jobs.run_at,
    jobs.attempts,
    jobs.max_attempts,
    jobs.last_error,
    jobs.created_at,
    jobs.updated_at,
    jobs.key,
    jobs.locked_at,
    jobs.locked_by,
    jobs.revision,
    jobs.flags
   FROM ((graphile_worker._private_jobs jobs
     JOIN graphile_worker._private_tasks tasks ON ((tasks.id = jobs.task_id)))
     LEFT JOIN graphile_worker._private_job_queues job_queues ON ((job_queues.id = jobs.job_queue_id)));
ALTER TABLE graphile_worker._private_jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME graphile_worker.jobs_id_seq1
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE graphile_worker.migrations (
    id integer NOT NULL,
    ts timestamp with time zone DEFAULT now() NOT NULL,
    breaking boolean DEFAULT false NOT NULL
);
ALTER TABLE graphile_worker._private_tasks ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME graphile_worker.tasks_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.activity (
    id text NOT NULL,
    project_id text NOT NULL,
    number bigint NOT NULL,
    type text NOT NULL,
    outcome text NOT NULL,
    actor_id text NOT NULL,
    actor_name text NOT NULL,
    cluster_id text,
    namespace text,
    off_scope boolean NOT NULL,
    data jsonb NOT NULL,
    occurred_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.adopted_contexts (
    context text NOT NULL
);
CREATE TABLE public.api_keys (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    token_hash text NOT NULL,
    role text NOT NULL,
    clusters text[],
    namespaces text[],
    registries text[],
    actor_id text NOT NULL,
    actor_name text NOT NULL,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL,
    expires_at timestamp(3) with time zone,
    last_used_at timestamp(3) with time zone,
    revoked_at timestamp(3) with time zone
);
CREATE TABLE public.clusters (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    kubeconfig text,
    context text NOT NULL,
    trusted boolean NOT NULL,
    credential_id text,
    cloud jsonb,
    revision integer DEFAULT 1 NOT NULL,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.credentials (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    provider text NOT NULL,
    secret text NOT NULL,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL,
    rotated_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.deliveries (
    id text NOT NULL,
    number bigint NOT NULL,
    webhook_id text NOT NULL,
    activity_id text NOT NULL,
    status text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    next_attempt_at timestamp(3) with time zone,
    last_attempt_at timestamp(3) with time zone,
    error text
);
CREATE SEQUENCE public.deliveries_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.deliveries_number_seq OWNED BY public.deliveries.number;
CREATE TABLE public.duties (
    name text NOT NULL,
    replica_id text NOT NULL
);
CREATE TABLE public.ensured_secrets (
    id text NOT NULL,
    cluster_id text NOT NULL,
    namespace text NOT NULL,
    registry_id text NOT NULL
);
CREATE TABLE public.infras (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    kind text NOT NULL,
    status text NOT NULL,
    spec jsonb NOT NULL,
    credential_id text,
    run_on text,
    state text,
    whole boolean DEFAULT false NOT NULL,
    outputs jsonb,
    cluster_id text,
    registry_id text,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.policies (
    id text NOT NULL,
    cluster_id text NOT NULL,
    name text NOT NULL,
    spec jsonb NOT NULL,
    revision integer DEFAULT 1 NOT NULL,
    deleted boolean DEFAULT false NOT NULL,
    logins text,
    state text NOT NULL,
    reason text,
    sources jsonb NOT NULL,
    valid_until timestamp(3) with time zone,
    last_success_at timestamp(3) with time zone,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.policy_namespaces (
    policy_id text NOT NULL,
    namespace text NOT NULL
);
CREATE TABLE public.policy_registries (
    policy_id text NOT NULL,
    registry_id text NOT NULL,
    "position" integer NOT NULL
);
CREATE TABLE public.projects (
    id text NOT NULL,
    name text NOT NULL,
    last_activity bigint DEFAULT 0 NOT NULL,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.registries (
    id text NOT NULL,
    project_id text NOT NULL,
    name text NOT NULL,
    host text NOT NULL,
    prefix text NOT NULL,
    plain_http boolean NOT NULL,
    trusted boolean NOT NULL,
    login text,
    credential_id text,
    token text,
    renewing_until timestamp(3) with time zone,
    revision integer DEFAULT 1 NOT NULL,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.replicas (
    id text NOT NULL,
    pools text[] NOT NULL,
    renewed_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.run_lines (
    run_id text NOT NULL,
    number integer NOT NULL,
    "time" timestamp(3) with time zone NOT NULL,
    step text NOT NULL,
    text text NOT NULL
);
CREATE TABLE public.runners (
    id text NOT NULL,
    run_id text NOT NULL,
    infra_id text NOT NULL,
    phase text NOT NULL,
    token_hash text,
    brief text NOT NULL,
    process jsonb,
    heard_at timestamp(3) with time zone,
    stop_requested boolean DEFAULT false NOT NULL,
    lines_received integer DEFAULT 0 NOT NULL,
    progress jsonb NOT NULL,
    result text
);
CREATE TABLE public.runs (
    id text NOT NULL,
    number bigint NOT NULL,
    project_id text NOT NULL,
    kind text NOT NULL,
    target text NOT NULL,
    name text NOT NULL,
    cluster_id text,
    namespace text,
    status text NOT NULL,
    actor_id text NOT NULL,
    actor_name text NOT NULL,
    idempotency_key text,
    request text,
    input text NOT NULL,
    state text,
    details jsonb NOT NULL,
    uses text[] DEFAULT '{}'::text[] NOT NULL,
    credential_id text,
    problems jsonb DEFAULT '[]'::jsonb NOT NULL,
    error text,
    attempt integer DEFAULT 0 NOT NULL,
    line_count integer DEFAULT 0 NOT NULL,
    timeout_seconds integer NOT NULL,
    deadline timestamp(3) with time zone,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL,
    started_at timestamp(3) with time zone,
    approved_at timestamp(3) with time zone,
    cancel_requested_at timestamp(3) with time zone,
    finished_at timestamp(3) with time zone
);
CREATE SEQUENCE public.runs_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_number_seq OWNED BY public.runs.number;
CREATE TABLE public.sealing (
    name text NOT NULL,
    key_id text NOT NULL
);
CREATE TABLE public.webhooks (
    id text NOT NULL,
    project_id text NOT NULL,
    url text NOT NULL,
    types text[],
    secret text NOT NULL,
    trusted boolean NOT NULL,
    busy_until timestamp(3) with time zone,
    created_at timestamp(3) with time zone DEFAULT now() NOT NULL
);
ALTER TABLE ONLY drizzle.__drizzle_migrations ALTER COLUMN id SET DEFAULT nextval('drizzle.__drizzle_migrations_id_seq'::regclass);
ALTER TABLE ONLY public.deliveries ALTER COLUMN number SET DEFAULT nextval('public.deliveries_number_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN number SET DEFAULT nextval('public.runs_number_seq'::regclass);
INSERT INTO drizzle.__drizzle_migrations VALUES
	(1, 'aa899c547cf10a36902174f6c2fe61258009cc4933a2b633c20e75bdeaa89f81', 1798197444536);
INSERT INTO graphile_worker._private_jobs OVERRIDING SYSTEM VALUE VALUES
	(2, NULL, 3, '{"id" : "all"}', 0, '2026-12-29 03:25:07.436+00', 0, 10000, NULL, '2026-12-29 02:25:07.436762+00', '2026-12-29 02:25:07.436762+00', 'prune all', NULL, NULL, 0, NULL, DEFAULT),
	(6, NULL, 2, '{"id" : "run_7b26ae032816de21e016"}', 0, '2026-12-29 02:25:09.281808+00', 0, 10000, NULL, '2026-12-29 02:25:09.281808+00', '2026-12-29 02:25:09.281808+00', 'run run_7b26ae032816de21e016', NULL, NULL, 0, NULL, DEFAULT);
INSERT INTO graphile_worker._private_tasks OVERRIDING SYSTEM VALUE VALUES
	(1, 'webhook'),
	(2, 'run'),
	(3, 'prune');
INSERT INTO graphile_worker.migrations VALUES
	(1, '2026-12-29 02:25:07.14974+00', true),
	(2, '2026-12-29 02:25:07.164807+00', false),
	(3, '2026-12-29 02:25:07.171488+00', true),
	(4, '2026-12-29 02:25:07.175227+00', false),
	(5, '2026-12-29 02:25:07.178373+00', false),
	(6, '2026-12-29 02:25:07.181174+00', false),
	(7, '2026-12-29 02:25:07.185258+00', false),
	(8, '2026-12-29 02:25:07.187866+00', false),
	(9, '2026-12-29 02:25:07.192698+00', false),
	(10, '2026-12-29 02:25:07.195004+00', false),
	(11, '2026-12-29 02:25:07.196751+00', true),
	(12, '2026-12-29 02:25:07.230176+00', false),
	(13, '2026-12-29 02:25:07.232992+00', true),
	(14, '2026-12-29 02:25:07.236525+00', true),
	(15, '2026-12-29 02:25:07.238541+00', false),
	(16, '2026-12-29 02:25:07.240366+00', true),
	(17, '2026-12-29 02:25:07.243948+00', false),
	(18, '2026-12-29 02:25:07.246647+00', false),
	(19, '2026-12-29 02:25:07.24917+00', true);
INSERT INTO public.activity VALUES
	('act_f095aa8815010b84702d', 'prj_c4b15dd5cd6fbf4ef83e', 1, 'cluster.registered', 'OK', 'admin', 'admin', 'cls_2f6fbffe12aecafe044d', NULL, false, '{"cluster": "lab"}', '2026-12-29 02:25:07.457+00'),
	('act_8afe444bf26d9def215f', 'prj_c4b15dd5cd6fbf4ef83e', 2, 'credential.created', 'OK', 'admin', 'admin', NULL, NULL, false, '{"credential": "cloud"}', '2026-12-29 02:25:07.517+00'),
	('act_1a9a71f4c49cc1b8cf62', 'prj_c4b15dd5cd6fbf4ef83e', 3, 'registry.connected', 'OK', 'admin', 'admin', NULL, NULL, false, '{"url": "127.0.0.1:19417", "registry": "images"}', '2026-12-29 02:25:07.537+00'),
	('act_e68f6c351bab4fde5d42', 'prj_c4b15dd5cd6fbf4ef83e', 4, 'registry.connected', 'OK', 'admin', 'admin', NULL, NULL, false, '{"url": "registry.digitalocean.com/shop", "registry": "docr"}', '2026-12-29 02:25:07.557+00'),
	('act_049628a475a10d85c3ab', 'prj_c4b15dd5cd6fbf4ef83e', 5, 'webhook.created', 'OK', 'admin', 'admin', NULL, NULL, false, '{"host": "127.0.0.1:19417", "webhook": "whk_93ae3808b7f2fcbb2adf"}', '2026-12-29 02:25:07.582+00'),
	('act_5ec28bb3c119575540d2', 'prj_c4b15dd5cd6fbf4ef83e', 6, 'apiKey.created', 'OK', 'admin', 'admin', NULL, NULL, false, '{"name": "key-2aada989", "role": "VIEWER", "apiKey": "key_719c8a91a842201927e4", "namespaces": ["released"]}', '2026-12-29 02:25:07.605+00'),
	('act_a7dde97f48bac2253a7b', 'prj_c4b15dd5cd6fbf4ef83e', 7, 'apiKey.created', 'OK', 'admin', 'admin', NULL, NULL, false, '{"name": "key-a108a585", "role": "ADMIN", "apiKey": "key_3db8acae05600c357d0b"}', '2026-12-29 02:25:07.644+00'),
	('act_c7117222cdaf3b50b522', 'prj_c4b15dd5cd6fbf4ef83e', 8, 'apiKey.revoked', 'OK', 'admin', 'admin', NULL, NULL, false, '{"name": "key-a108a585", "apiKey": "key_3db8acae05600c357d0b"}', '2026-12-29 02:25:07.662+00'),
	('act_35253f51c6ad4a0f05a8', 'prj_c4b15dd5cd6fbf4ef83e', 9, 'infra.provisionRequested', 'OK', 'admin', 'admin', NULL, NULL, false, '{"run": "run_18e62cc999fbc01df8af", "infra": "sample"}', '2026-12-29 02:25:07.692+00'),
	('act_bedc21822e2d166c8886', 'prj_c4b15dd5cd6fbf4ef83e', 10, 'run.succeeded', 'OK', 'admin', 'admin', NULL, NULL, false, '{"run": "run_18e62cc999fbc01df8af", "kind": "infra", "name": "sample"}', '2026-12-29 02:25:08.459+00'),
	('act_e37ab52e45e06c1c6330', 'prj_c4b15dd5cd6fbf4ef83e', 11, 'deploy.requested', 'OK', 'admin', 'admin', 'cls_2f6fbffe12aecafe044d', 'released', false, '{"run": "run_fa75cfc854ec7e496188", "deploy": "shop", "cluster": "lab"}', '2026-12-29 02:25:08.49+00'),
	('act_9a574483ca3debc5e198', 'prj_c4b15dd5cd6fbf4ef83e', 12, 'run.succeeded', 'OK', 'admin', 'admin', 'cls_2f6fbffe12aecafe044d', 'released', false, '{"run": "run_fa75cfc854ec7e496188", "kind": "deploy", "name": "shop"}', '2026-12-29 02:25:08.8+00'),
	('act_99ee3a8b52b08473418f', 'prj_c4b15dd5cd6fbf4ef83e', 13, 'pullSecretPolicy.set', 'OK', 'admin', 'admin', 'cls_2f6fbffe12aecafe044d', NULL, false, '{"name": "pull", "cluster": "lab", "sources": ["images"], "secretName": "pull"}', '2026-12-29 02:25:08.823+00'),
	('act_3d149394af00c413e15f', 'prj_c4b15dd5cd6fbf4ef83e', 14, 'build.requested', 'OK', 'admin', 'admin', 'cls_2f6fbffe12aecafe044d', 'released', false, '{"app": "web", "run": "run_7b26ae032816de21e016", "cluster": "lab", "registry": "images"}', '2026-12-29 02:25:08.926+00'),
	('act_86de11f4e226abd95d2a', 'prj_c4b15dd5cd6fbf4ef83e', 15, 'pullSecretPolicy.converged', 'OK', 'system', 'system', 'cls_2f6fbffe12aecafe044d', NULL, false, '{"name": "pull", "state": "READY", "reason": null, "cluster": "lab"}', '2026-12-29 02:25:08.959+00'),
	('act_e41ae883bcd4627a984b', 'prj_c4b15dd5cd6fbf4ef83e', 16, 'build.requested', 'OK', 'admin', 'admin', 'cls_2f6fbffe12aecafe044d', 'released', false, '{"app": "web", "run": "run_fa7f28a4f20dce9b26c3", "cluster": "lab", "registry": "images"}', '2026-12-29 02:25:08.987+00');
INSERT INTO public.api_keys VALUES
	('key_719c8a91a842201927e4', 'prj_c4b15dd5cd6fbf4ef83e', 'key-2aada989', '6GTpaNk4mEBks3S3MO7Vvjy0KhQiUA-xjtuyCBxdw20', 'VIEWER', NULL, '{released}', '{}', 'admin', 'admin', '2026-12-29 02:25:07.601+00', NULL, NULL, NULL),
	('key_3db8acae05600c357d0b', 'prj_c4b15dd5cd6fbf4ef83e', 'key-a108a585', 'mS7xjg75H73dq_G4UiOuVMS11hStPiRjLiU84TxXxac', 'ADMIN', NULL, NULL, NULL, 'admin', 'admin', '2026-12-29 02:25:07.632+00', NULL, NULL, '2026-12-29 02:25:07.658+00');
INSERT INTO public.clusters VALUES
	('cls_2f6fbffe12aecafe044d', 'prj_c4b15dd5cd6fbf4ef83e', 'lab', '8RBovLhj.ciuz27gcx2aWaq_X.iM_Ug9NFv5hJtbBwVDjqwrZAq6xjiehaJP7KtZRT9t4fftgMTOMcjY4LpDc4zkLElRQ08dzpLBJyhFup1Mm9GEht77i41DsdkPPMYT4tVYOE48ifygkspmQpVPM333LxrXjEn42XerUmvWpRKusxB87PtNva0cKsHEtFmu-Yy1zdV245Jst5NlbpWDC5xb-LKayR1zwuqSUfw5zPgDbRcMrYLRVOavraFgXdaE45t1PQUJtc7xmk8HaOUmBXJM9HAjxTZH5x1kKws09JFbE4Ek67iw_Qwk11GDtPabUFaJJIJo3nIfhzHg-vB7FhSw4k-yureEgUrAKmh8x9u0pBzcRM3PnL0k4TuwIJDBW-TOsMQYcH7ogNlm_d3w.HcJbhAXzcw7JC21pyN6IYg', 'lab', true, NULL, NULL, 1, '2026-12-29 02:25:07.429+00');
INSERT INTO public.credentials VALUES
	('crd_36cc4a5eaeef1ef2e486', 'prj_c4b15dd5cd6fbf4ef83e', 'cloud', 'DIGITAL_OCEAN', '8RBovLhj.IwWNeti7NOVer_LV.A55bv90PfVgdHncPDcmlyAopg3CpClSpfYR-8uj2IfSjv7Y77bEtd4UTnweHMlx12sX4jHUjxaN8Aswo2L1z8w.Cc7KK7pM22L97TI-FLM3eQ', '2026-12-29 02:25:07.513+00', '2026-12-29 02:25:07.513+00');
INSERT INTO public.ensured_secrets VALUES
	('e26bb595-50f6-4882-930d-498a14b72340', 'cls_2f6fbffe12aecafe044d', 'released', 'reg_94ee26fb6e98130b6834');
INSERT INTO public.infras VALUES
	('inf_67bf0bb2e643a3274e0e', 'prj_c4b15dd5cd6fbf4ef83e', 'sample', 'TEST', 'READY', '{"message": "released", "seconds": 0}', NULL, NULL, '8RBovLhj.EJOTZDWrcrq0ZM92.0fbjLE6lTslOBvRNd-if9V1ByVQYC3uptxKJTUwjvMlBrjGQJDt3R8BemYvgva8xBlz8sMD7reDglkY8rD81RhKkWZdsPzgC8cOsAJszvGnMV-b2sSqdZhn_Ci8sOUWuVmqH1CCeyXsxsNIav6IfcmOvSBwPzTQ2UAHiVvOzqs9eD5vXFOqFj0VsQi2TzRPvPri7e1ayi7rm5RC9MQwInmhGPdaALdKcRquY8mPuXye7Bhg05tu5Gjj4e1CMdndNTb1Xzke-7FPJcb8A-iMu0zkX6Jc0dL6z02a0-oxGU81Wpkz87SNpxGEAurQBETbKeTaS-P06WpdBKLdUeQIcF0xzvDNxrp6RKkJKJ9tmXb8mRthNlXbfRL7yrfEC2DXIxMhs-HNS9LSwdtQnA1gzdY-eRlH3qgly0ib53X__Qv8Jj8bvZX7eeicvub1zrsvP15IrvcbwDYfAI0b2f3uwpEfk8XoH3l0gicI2G2Ho7MYaPHD9S3XY1ODp2rXzfdxRn4hVH98A92C02NjxRoz6Y7VLnjoih8g53Wqb3nlEkAXVoA1If_xJsVWK3n1RQxbiTUPldzHjwqoDWBpsJsfyfAPH9RyrzChgIER_sTU8_bjvW2TitsfmCHaJIqD7HLlWrhJX9LVG3LxMdOKR5NApsSwcfaWhEAsfoUbxvUpkxildn2sXEWkdCB8NKLKCVluq-aX9Fya1I1RnzNpHVoIOlr3cQU0jr3jWQ_lnl2xCO8OVUw4xnM7Avm-ySMMobWhexupeIfXvAFCQEwu1gU3wfVWcs9YOez3kbweXGpamGIeXXsbmMZHH1xehuim_-4FBLwECbS3UmxmdOq_mvvgnALTPGRjjq2wwmb1DM8CKHediwvCL0wuXIJHGwB06uR-HpEcdVD3mMA13Dh6IEcXWZ8oEn5T7tnJ5XO5NQtG9Xt0F_23XBRHZLlCBcLg4NeyGJETCEtpNTbv_GaHNyJgNMr3PS5GJOxsT-urFbnYKXVcuFI4bSG0olJRCHmWk-vJdchKg8JY__GhwGbDM06GgNYFKxU-yytQx-OstkSXCyWhQccCY4e-JcW4gRNCx6Xbvck8yxi-9Y3TDVmGludin1ViUf-WzQaVTOs1xbQttAd0U9CbKNJWAeOnihJ9kQRMcs4D2-ctKyNRRIHlvrN_tjaaMjFGu5dd9ZcMR87XeWX4iiHNkayO_1qfKnL_R-JVX3tVtGhQ43KwEQ0J0q4qEBYXMgRecjz6xkgb1L92RStUP9vgjJpimZ-JwcRoByvItbil5xeIC6qu6v199vhuvwY0rQEGQLIfi9slbbs5K4orcJepxvhdrm6SGY_4T6epgQEXZsUicbvwTJLPGWJFJWumCv_0UjpqVYiciEXCZL6ATdhVA-hvAX-dQGgMG_tczbxa6h1J7qr5J_MDNrIuSY2B_EVyd5a0DEZkokR39yGF3J7EKipcghQhfTZYy3VRZBfcnJ7AQWBvHzsVpTDQJGbjcG6ZMZI0gI7oVPUdPODGTsVRy8iOMC9KptHdYATZVKKrm_12tM9OalRcO6LSyBAU6FHX3iBYZbBogwF0KbuFW-E6YTJxRwGxmFcJ_dvrOqWTn40CsEXwjs_5dcPlmG-c9nAZ9dpmPCxf7C_P_s8rG2LV_-E8vW0tjbn0wbaRpcn3C9ntyyvnqC79QXv5TIofDtpwuU2eRe53uGqOJGckMN0sNIXdiuhCNwV5rNEAfEjJ0h8rpgVy5SxtnyCtSb-t6IXfPxyXaDswtuS1CXfIO7DvEO50fVrS1zDYzzV1PSJKSzCEW2pxk6uBifOc53JjEh3-c4bet5CeFeHKgaqRQ7BJdt6cwPesCY52LraLGC9_iUMtdIZmswQo2WM6QsKirY0aEtL50IKDyhmD3364Rkt_zCD1PgJkTlJIBIKwg6HP8wfuoliL8o2TOcE4t0B0_7bv_bY77pguU6_T6BQtgaFpi7fRbAz4wtlw9vsk46_Fxg_YzrvCUi4NbDg9PIyjPdocn4xpW1jj0ihmZe4hUeHeSBlecK8YBR3Jl3ujskl0CKkyRvihoo5d5tmph4cLjaoX9zb622bD2e_-bno40gGVyJyQ7qc_4Vc2ttX_C_e56eMtQk04Xgs9eK9eC95DDe9-AakODDR6J0TaH8QFiGT7MSPFc7iXF70H9wOmyhS9ybJecIv_uV9YlyAEfjIOYSmLJFrXd6BZTUL0B4yTgJb_EoftldBlm-L9jsLhJCHKPDY2Wc3zUMU1XC0DYgBgoGNRE3FWUd6Xa1iJ710wV_PP2_8IKg0mTuEUoeDfZaK_RGFPQIq2GxWcHpJoOoCu38_sg16LNmet7q-7bqu3uY9lCS4OoqNcWFazb6XNA83Y_9gsabksRog7tgme9jUg.dDAgu5uzI63edgI369PIsA', true, '{"message": "released"}', NULL, NULL, '2026-12-29 02:25:07.678+00');
INSERT INTO public.policies VALUES
	('psp_1783504859c97a0e83e2', 'cls_2f6fbffe12aecafe044d', 'pull', '{"labels": {}, "namespaces": ["released"], "secretName": "pull", "annotations": {}, "podSelectors": [], "podNamespaces": null, "sourceSecrets": [], "namespaceSelectors": [], "namespaceAnnotations": {}}', 1, false, '8RBovLhj.SYr68X5cERJfLf4C.rIVwlLnfy5VhnUd1nzlmCgXxVSYB2AZMhYBhsKdw7sxUXDdYv_2oZqKvvKgf5G97MdJuSH3CXOO8GU-wKP9qPtKV8LXIw7jvs_gZrEYu5gIHcvcwA1LiDrCVVq42yCpp7VdVFZbUE_D-SwSOk72HXyn1PeJr_g.iNt5V_z8CnzTt1gjk6-GRg', 'READY', NULL, '[{"name": "images", "error": null}]', NULL, '2026-12-29 02:25:08.953+00', '2026-12-29 02:25:08.817+00');
INSERT INTO public.policy_namespaces VALUES
	('psp_1783504859c97a0e83e2', 'released');
INSERT INTO public.policy_registries VALUES
	('psp_1783504859c97a0e83e2', 'reg_94ee26fb6e98130b6834', 0);
INSERT INTO public.projects VALUES
	('prj_c4b15dd5cd6fbf4ef83e', 'default', 16, '2026-12-29 02:25:07.284+00');
INSERT INTO public.registries VALUES
	('reg_94ee26fb6e98130b6834', 'prj_c4b15dd5cd6fbf4ef83e', 'images', '127.0.0.1:19417', '', true, true, '8RBovLhj.MDtJRTG0IS-cOShY.JZNQgr1I5HU1Y0nahA7xNPYerO1sBeMEJcs19n6RbaUbuJpRwuz1Bad7GJVN-BaVLUVkKb5wfA.xdw0e1bB5t5LYBIaVdmyeg', NULL, NULL, NULL, 1, '2026-12-29 02:25:07.532+00'),
	('reg_3ec4dc951914d4166568', 'prj_c4b15dd5cd6fbf4ef83e', 'docr', 'registry.digitalocean.com', 'shop', false, true, NULL, 'crd_36cc4a5eaeef1ef2e486', NULL, NULL, 1, '2026-12-29 02:25:07.551+00');
INSERT INTO public.run_lines VALUES
	('run_18e62cc999fbc01df8af', 1, '2026-12-29 02:25:07.732+00', 'plan', 'Starting OpenTofu beside the gateway'),
	('run_18e62cc999fbc01df8af', 2, '2026-12-29 02:25:07.887+00', 'init', 'OpenTofu 1.11.5'),
	('run_18e62cc999fbc01df8af', 3, '2026-12-29 02:25:07.887+00', 'init', '- terraform.io/builtin/terraform is built in to OpenTofu'),
	('run_18e62cc999fbc01df8af', 4, '2026-12-29 02:25:07.982+00', 'plan', 'terraform_data.start: Plan to create'),
	('run_18e62cc999fbc01df8af', 5, '2026-12-29 02:25:07.982+00', 'plan', 'terraform_data.wait: Plan to create'),
	('run_18e62cc999fbc01df8af', 6, '2026-12-29 02:25:07.982+00', 'plan', 'terraform_data.message: Plan to create'),
	('run_18e62cc999fbc01df8af', 7, '2026-12-29 02:25:07.982+00', 'plan', 'Plan: 3 to add, 0 to change, 0 to destroy.'),
	('run_18e62cc999fbc01df8af', 8, '2026-12-29 02:25:08.089+00', 'apply', 'Starting OpenTofu beside the gateway'),
	('run_18e62cc999fbc01df8af', 9, '2026-12-29 02:25:08.243+00', 'init', 'OpenTofu 1.11.5'),
	('run_18e62cc999fbc01df8af', 10, '2026-12-29 02:25:08.243+00', 'init', '- terraform.io/builtin/terraform is built in to OpenTofu'),
	('run_18e62cc999fbc01df8af', 11, '2026-12-29 02:25:08.338+00', 'apply', 'terraform_data.start: Creating...'),
	('run_18e62cc999fbc01df8af', 12, '2026-12-29 02:25:08.339+00', 'apply', 'terraform_data.start: Creation complete after 0s [id=09461701-67a5-104e-5d85-66da757d443e]'),
	('run_18e62cc999fbc01df8af', 13, '2026-12-29 02:25:08.339+00', 'apply', 'terraform_data.wait: Creating...'),
	('run_18e62cc999fbc01df8af', 14, '2026-12-29 02:25:08.344+00', 'apply', 'terraform_data.wait: Creation complete after 0s [id=9241400d-46b0-071c-24fe-a512ffc356e0]'),
	('run_18e62cc999fbc01df8af', 15, '2026-12-29 02:25:08.344+00', 'apply', 'terraform_data.message: Creating...'),
	('run_18e62cc999fbc01df8af', 16, '2026-12-29 02:25:08.344+00', 'apply', 'terraform_data.message: Creation complete after 0s [id=436450be-2971-de00-f321-0a54d7654b14]'),
	('run_18e62cc999fbc01df8af', 17, '2026-12-29 02:25:08.345+00', 'apply', 'Apply complete! Resources: 3 added, 0 changed, 0 destroyed.'),
	('run_fa75cfc854ec7e496188', 1, '2026-12-29 02:25:08.647+00', 'validate', 'Validated 2 objects'),
	('run_fa75cfc854ec7e496188', 2, '2026-12-29 02:25:08.712+00', 'plain', 'ConfigMap "settings": created'),
	('run_fa75cfc854ec7e496188', 3, '2026-12-29 02:25:08.781+00', 'plain', 'Secret "keys": created'),
	('run_7b26ae032816de21e016', 1, '2026-12-29 02:25:09.199+00', 'start', 'Building 127.0.0.1:19417/released/web:run_7b26ae032816de21e016 with ClusterBuilder "default"'),
	('run_7b26ae032816de21e016', 2, '2026-12-29 02:25:09.257+00', 'start', 'Waiting for kpack to start the pod of Image "web-7b26ae032816de21e016"');
INSERT INTO public.runs VALUES
	('run_18e62cc999fbc01df8af', 1, 'prj_c4b15dd5cd6fbf4ef83e', 'infra', 'inf_67bf0bb2e643a3274e0e', 'sample', NULL, NULL, 'SUCCEEDED', 'admin', 'admin', 'once', '8RBovLhj.pLo-O4w17dzYeSiV.MYrTzqfhHYbrHW37WE0bFLaahWLgRZYiE1qPObDikHTIsbTbPgqzRzi-kg.a6_ipDd1fUYIULh1nFTa3g', '8RBovLhj.oEUmR0SXiWwfW09v.4aIyKdu4easknHJVFzmYAoaU6WnoxbhAWQ.kn153fjZaInja5IJJSEQ_g', '8RBovLhj.SBm2Ieti0lRGe_7d.jg--hmVzIegeXhW86eSstOZxKBDvZ_jOCN9eiIJV3B0xvw0y3kG-yXBI7zhLaLZCOgS6sq3FL7hkQ97wOrDzUm0eilFbBWavuLzJJ-XJemBW2ij_uKhaUwcu0uw72AIqIEU.nu8ko24eD2QbXXq135hhpA', '{"plan": {"add": 3, "text": "OpenTofu used the selected providers to generate the following execution\nplan. Resource actions are indicated with the following symbols:\n  + create\n\nOpenTofu will perform the following actions:\n\n  # terraform_data.message will be created\n  + resource \"terraform_data\" \"message\" {\n      + id     = (known after apply)\n      + input  = \"released\"\n      + output = (known after apply)\n    }\n\n  # terraform_data.start will be created\n  + resource \"terraform_data\" \"start\" {\n      + id     = (known after apply)\n      + input  = {\n          + name = \"sample-274e0e\"\n          + tags = {\n              + fairlead-infra   = \"inf_67bf0bb2e643a3274e0e\"\n              + fairlead-project = \"prj_c4b15dd5cd6fbf4ef83e\"\n              + managed-by       = \"fairlead\"\n            }\n        }\n      + output = (known after apply)\n    }\n\n  # terraform_data.wait will be created\n  + resource \"terraform_data\" \"wait\" {\n      + id               = (known after apply)\n      + triggers_replace = 0\n    }\n\nPlan: 3 to add, 0 to change, 0 to destroy.\n\nChanges to Outputs:\n  + message = (known after apply)\n  + secret  = (sensitive value)", "change": 0, "digest": "hvTLaqgVw7jf3-V8WAwL4B6-AgJjDYpv2yQMIFhacpI", "destroy": 0}, "infraId": "inf_67bf0bb2e643a3274e0e", "operation": "APPLY"}', '{}', NULL, '[]', NULL, 1, 17, 7200, NULL, '2026-12-29 02:25:07.678+00', '2026-12-29 02:25:07.717+00', NULL, NULL, '2026-12-29 02:25:08.452+00'),
	('run_fa75cfc854ec7e496188', 2, 'prj_c4b15dd5cd6fbf4ef83e', 'deploy', 'deploy cls_2f6fbffe12aecafe044d released shop', 'shop', 'cls_2f6fbffe12aecafe044d', 'released', 'SUCCEEDED', 'admin', 'admin', NULL, NULL, '8RBovLhj.qFbINWsBWD3EH3Q8.z1nVvZTzPx7Q4F8S28i6pdLaFn2QwiES71lhPonIQ017KXSE4NFctqiheH85JApj0eBcBEHuHqVSzJv_0LESClnhQ3-33EQxN_FE_lb1NQXZEbL2MmNtF2XWV9dJJOKL1QxOZ1NTbYTPZCtzr6WA6VDCc6Prug7XojNQeX2MoI-KSbVtCIwXFnNXGEiBVYTzr1iqy7mymfycV1EA0Mv0PFia_VpAWMybZ43QfP4r-YASBDafomL4sbl6_vigEKAO2oWlMEAFmB_ITMxJBYH82NQamftnSDGQadj-bMUAUcNqQGHSK-hcXqBKKu9yAYL-QNmtHULjBUWvPHMrbckoEuAVarqtQCfYmbUFGlGLMGGX50f0qO2h7mI3bgriqnUWB-0jKXMJBus0kPCjwFz0Y1YOvTKxVGdesq0kiBj6vDOdvAyKWE2oYr7xG6DyZFAlTTmV3XBJc9AnrLG0TP4bknLfwxejTKn7nLjnp8YjrO7zRCeCSfO3VzrNk-6f74wfxQv9eWsJqjyl0g2f04_VinHLItreG-WSzTTIuT_UGZvALosVJWsU8fC-HrR4yZOCoCYqI_5dOG9qQ0e6bOShJB3MgCeb9LnbmzL8mlCI08r6U09FrHUsoI8DCnxSCIOyg3caaVXsjbPm8Lgm6YgPPFyrx0hdLqy5nGvWwvKNdpsi0jjQyyxFEs-d-D4CJ8UD5FtNcJ39LaCJgihj442pER0dVUs.TEExl16gvZc3k-pIAvan9g', '8RBovLhj.yFaTchDO5LcPsVlX.DUG4ASd7sEXs8EDgdhnr9dvlZQWgs0ftw3LSIo-nn4m_EagY09z_XokzlRPUsyt-rHnEq7Fdky-4qg8jH1HUgtfNEKz30n5Uf4xLdKok2Ol0_sZ82zRZo149okGslA.5le5Tue-Voyo2kCaEkQpAg', '{"dryRun": false, "changes": [{"kind": "ConfigMap", "name": "settings", "group": "", "action": "CREATED", "isNamespaced": true}, {"kind": "Secret", "name": "keys", "group": "", "action": "CREATED", "isNamespaced": true}], "inventory": [{"kind": "ConfigMap", "name": "settings", "group": ""}, {"kind": "Secret", "name": "keys", "group": ""}]}', '{}', NULL, '[]', NULL, 1, 3, 900, NULL, '2026-12-29 02:25:08.483+00', '2026-12-29 02:25:08.497+00', NULL, NULL, '2026-12-29 02:25:08.796+00'),
	('run_fa7f28a4f20dce9b26c3', 4, 'prj_c4b15dd5cd6fbf4ef83e', 'build', 'build cls_2f6fbffe12aecafe044d/released/web', 'web', 'cls_2f6fbffe12aecafe044d', 'released', 'QUEUED', 'admin', 'admin', NULL, NULL, '8RBovLhj.9aqyrOOGtT1qHEXR.dg2Th2CeVA2JdztyGeoI2qZu-8Ulv0LWd_Ht3QW70wsMPeXId80nVB4kKbH7jJqi41mtREEj6cGZuQVgo3LNdSGUNnWRNDGAtSUODZ058mSd6oTnOFJxeXHbdnbyjZ-JsQ5IV_X8_qNG5GGhodC8mXfZO8z2ZHsnQpIixMML2tkBLVZE2woxojmgOFPwux5kKDBLy9fu1Pg28b1u_tJheaHtxpyAYfRgxJGj1IEytGJmuYudEXwgKetHmYsdqQDjr_JweQMvaFnXX63V3zrQdfJ46NqOEFZfc4vMMpxaWitW6Awp2DREYiIDXZRenvks-baZzug4dAI41EO-uKb8tfbdgZ-cOfKQketrwtel9V2BVl9gD_PhVI9qB8oK7axrixAcmV8OUV2qGKsMGO2_vCAULEzPHb4vSw19qrzS8D97uKz5scuXBNZwfHHaYXqOr9ayHadd7mqgcUamDxe-_Mb4GITLXn6MdmFuLbDS2wosOCuHVnEuHoaM7wsnxPfYiPQbbcnVDz_Jel76.4zhAupn1hImNoKtS2oV6aQ', NULL, '{"registryId": "reg_94ee26fb6e98130b6834"}', '{}', NULL, '[]', NULL, 0, 0, 1800, NULL, '2026-12-29 02:25:08.976+00', NULL, NULL, NULL, NULL),
	('run_7b26ae032816de21e016', 3, 'prj_c4b15dd5cd6fbf4ef83e', 'build', 'build cls_2f6fbffe12aecafe044d/released/web', 'web', 'cls_2f6fbffe12aecafe044d', 'released', 'RUNNING', 'admin', 'admin', NULL, NULL, '8RBovLhj.QyoRbzm-XDkpsE5W.jWSPpV40YJ7y6qb37NfwwUb1UtejKtYvHAw6trQ5TMkYgnL0wCSEXRcYJXhEoI5_CDjxc2T4lb-ywPg3Cz1bGQCz7fxHkYP61r8lvUvgx36_UY2a0yeDZBtWwMNiad2Ifake1xfwv5_y2By9BZHa6Ix8ju7kExGDIezVwo0b1vYNAU6KmqFgkvFcYIC6B1FcB-jTSbeLcV27LS0aO68eIFdpiMNnuSTqzg8ZABVSN2QdKQE0OWo23vkMNIbXoXmOeu6nojLllOYQnewHclLaNnHmYwEXIwLFNqDcCtIPqP121WH7VhehsEje8KaFAgVIQm4zbQMbA9bcFfSJM6rk3wSpFXGe40iLIsQYlgYvJUN2eWTp9l7z-_GzAPVFLFL9hLxV_KpE30rjtDX2m13d90Mjq_PYtmKzwo_Zh8SC68PREGEs9BS4o3IMxMWqjFjhKxMreyMLTDl5943gJdcUzbvCH7LsuvMM0xd7QBlodIY7og2OWO9XbAXLRQrqZ6b6RttNJ6eo8iJ28miL.WcauITYokwBR1XR80omZnA', '8RBovLhj.lnsimh0zwcUniwic.ykFCcHIC-c8t-YgrU7Ehu__FYIDaFPEnBkpYc8QJ1TjA1b6Bmd7-GEiP2pumxjEpS2kgic8.pHvN0R_-LDcvPkFrUA5zkQ', '{"registryId": "reg_94ee26fb6e98130b6834"}', '{}', NULL, '[]', NULL, 1, 2, 20, '2026-12-29 02:25:28.935+00', '2026-12-29 02:25:08.921+00', '2026-12-29 02:25:08.935+00', NULL, NULL, NULL);
INSERT INTO public.sealing VALUES
	('secrets', '8RBovLhj');
INSERT INTO public.webhooks VALUES
	('whk_93ae3808b7f2fcbb2adf', 'prj_c4b15dd5cd6fbf4ef83e', '8RBovLhj.bK9pvHjHb5ByN9RJ.w-BHOK7gcHFfn01rj1fXxN9escH51TQEiZss.BO2LCYPAqOWILXooXivV5g', '{envGroup.set}', '8RBovLhj.rxbQl4ST0nkdIOrX.1E09PwcHRjFVMuLhtmA3GxgQ01huxXjDmY2p4Y9KBfYAr8r0l9EFmfFrFvOMIoivBd8.mufy-gZnYywT_Km4Zp9_DA', true, NULL, '2026-12-29 02:25:07.573+00');
SELECT pg_catalog.setval('drizzle.__drizzle_migrations_id_seq', 1, true);
SELECT pg_catalog.setval('graphile_worker.job_queues_id_seq', 1, false);
SELECT pg_catalog.setval('graphile_worker.jobs_id_seq1', 6, true);
SELECT pg_catalog.setval('graphile_worker.tasks_id_seq', 9, true);
SELECT pg_catalog.setval('public.deliveries_number_seq', 1, false);
SELECT pg_catalog.setval('public.runs_number_seq', 4, true);
ALTER TABLE ONLY drizzle.__drizzle_migrations
    ADD CONSTRAINT __drizzle_migrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_job_queues
    ADD CONSTRAINT job_queues_pkey1 PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_job_queues
    ADD CONSTRAINT job_queues_queue_name_key UNIQUE (queue_name);
ALTER TABLE ONLY graphile_worker._private_jobs
    ADD CONSTRAINT jobs_key_key1 UNIQUE (key);
ALTER TABLE ONLY graphile_worker._private_jobs
    ADD CONSTRAINT jobs_pkey1 PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_known_crontabs
    ADD CONSTRAINT known_crontabs_pkey PRIMARY KEY (identifier);
ALTER TABLE ONLY graphile_worker.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY graphile_worker._private_tasks
    ADD CONSTRAINT tasks_identifier_key UNIQUE (identifier);
ALTER TABLE ONLY graphile_worker._private_tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.activity
    ADD CONSTRAINT activity_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.activity
    ADD CONSTRAINT "activity_projectId_number_unique" UNIQUE (project_id, number);
ALTER TABLE ONLY public.adopted_contexts
    ADD CONSTRAINT adopted_contexts_pkey PRIMARY KEY (context);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT "api_keys_tokenHash_unique" UNIQUE (token_hash);
ALTER TABLE ONLY public.clusters
    ADD CONSTRAINT clusters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.clusters
    ADD CONSTRAINT "clusters_projectId_name_unique" UNIQUE (project_id, name);
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT "credentials_projectId_name_unique" UNIQUE (project_id, name);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.ensured_secrets
    ADD CONSTRAINT "ensured_secrets_clusterId_namespace_registryId_unique" UNIQUE (cluster_id, namespace, registry_id);
ALTER TABLE ONLY public.ensured_secrets
    ADD CONSTRAINT ensured_secrets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.infras
    ADD CONSTRAINT infras_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.policies
    ADD CONSTRAINT "policies_clusterId_name_unique" UNIQUE (cluster_id, name);
ALTER TABLE ONLY public.policies
    ADD CONSTRAINT policies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.policy_namespaces
    ADD CONSTRAINT policy_namespaces_policy_id_namespace_pk PRIMARY KEY (policy_id, namespace);
ALTER TABLE ONLY public.policy_registries
    ADD CONSTRAINT policy_registries_policy_id_registry_id_pk PRIMARY KEY (policy_id, registry_id);
ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_name_unique UNIQUE (name);
ALTER TABLE ONLY public.projects
    ADD CONSTRAINT projects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.registries
    ADD CONSTRAINT registries_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.registries
    ADD CONSTRAINT "registries_projectId_name_unique" UNIQUE (project_id, name);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.run_lines
    ADD CONSTRAINT run_lines_run_id_number_pk PRIMARY KEY (run_id, number);
ALTER TABLE ONLY public.runners
    ADD CONSTRAINT runners_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runners
    ADD CONSTRAINT "runners_tokenHash_unique" UNIQUE (token_hash);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT "runs_projectId_actorId_idempotencyKey_unique" UNIQUE (project_id, actor_id, idempotency_key);
ALTER TABLE ONLY public.sealing
    ADD CONSTRAINT sealing_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_pkey PRIMARY KEY (id);
CREATE INDEX jobs_main_index ON graphile_worker._private_jobs USING btree (priority, run_at) INCLUDE (id, task_id, job_queue_id) WHERE (is_available = true);
CREATE INDEX jobs_no_queue_index ON graphile_worker._private_jobs USING btree (priority, run_at) INCLUDE (id, task_id) WHERE ((is_available = true) AND (job_queue_id IS NULL));
CREATE INDEX api_keys_project_id_index ON public.api_keys USING btree (project_id);
CREATE INDEX deliveries_activity_id_index ON public.deliveries USING btree (activity_id);
CREATE INDEX deliveries_due ON public.deliveries USING btree (webhook_id, next_attempt_at, number) WHERE (next_attempt_at IS NOT NULL);
CREATE INDEX deliveries_webhook_id_number_index ON public.deliveries USING btree (webhook_id, number);
CREATE UNIQUE INDEX infras_project_id_name_index ON public.infras USING btree (project_id, name) WHERE (status <> 'DESTROYED'::text);
CREATE INDEX policy_registries_registry_id_index ON public.policy_registries USING btree (registry_id);
CREATE INDEX runs_project_id_number_index ON public.runs USING btree (project_id, number);
CREATE INDEX runs_target_number_index ON public.runs USING btree (target, number);
CREATE INDEX runs_unfinished ON public.runs USING btree (target, number) WHERE (finished_at IS NULL);
CREATE INDEX webhooks_project_id_index ON public.webhooks USING btree (project_id);
ALTER TABLE ONLY public.activity
    ADD CONSTRAINT activity_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE ONLY public.clusters
    ADD CONSTRAINT clusters_credential_id_credentials_id_fk FOREIGN KEY (credential_id) REFERENCES public.credentials(id);
ALTER TABLE ONLY public.clusters
    ADD CONSTRAINT clusters_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE ONLY public.credentials
    ADD CONSTRAINT credentials_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_activity_id_activity_id_fk FOREIGN KEY (activity_id) REFERENCES public.activity(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_webhook_id_webhooks_id_fk FOREIGN KEY (webhook_id) REFERENCES public.webhooks(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.duties
    ADD CONSTRAINT duties_replica_id_replicas_id_fk FOREIGN KEY (replica_id) REFERENCES public.replicas(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.ensured_secrets
    ADD CONSTRAINT ensured_secrets_cluster_id_clusters_id_fk FOREIGN KEY (cluster_id) REFERENCES public.clusters(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.infras
    ADD CONSTRAINT infras_cluster_id_clusters_id_fk FOREIGN KEY (cluster_id) REFERENCES public.clusters(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.infras
    ADD CONSTRAINT infras_credential_id_credentials_id_fk FOREIGN KEY (credential_id) REFERENCES public.credentials(id);
ALTER TABLE ONLY public.infras
    ADD CONSTRAINT infras_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE ONLY public.infras
    ADD CONSTRAINT infras_registry_id_registries_id_fk FOREIGN KEY (registry_id) REFERENCES public.registries(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.infras
    ADD CONSTRAINT infras_run_on_clusters_id_fk FOREIGN KEY (run_on) REFERENCES public.clusters(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.policies
    ADD CONSTRAINT policies_cluster_id_clusters_id_fk FOREIGN KEY (cluster_id) REFERENCES public.clusters(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.policy_namespaces
    ADD CONSTRAINT policy_namespaces_policy_id_policies_id_fk FOREIGN KEY (policy_id) REFERENCES public.policies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.policy_registries
    ADD CONSTRAINT policy_registries_policy_id_policies_id_fk FOREIGN KEY (policy_id) REFERENCES public.policies(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.policy_registries
    ADD CONSTRAINT policy_registries_registry_id_registries_id_fk FOREIGN KEY (registry_id) REFERENCES public.registries(id);
ALTER TABLE ONLY public.registries
    ADD CONSTRAINT registries_credential_id_credentials_id_fk FOREIGN KEY (credential_id) REFERENCES public.credentials(id);
ALTER TABLE ONLY public.registries
    ADD CONSTRAINT registries_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE ONLY public.run_lines
    ADD CONSTRAINT run_lines_run_id_runs_id_fk FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.runners
    ADD CONSTRAINT runners_infra_id_infras_id_fk FOREIGN KEY (infra_id) REFERENCES public.infras(id);
ALTER TABLE ONLY public.runners
    ADD CONSTRAINT runners_run_id_runs_id_fk FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_credential_id_credentials_id_fk FOREIGN KEY (credential_id) REFERENCES public.credentials(id);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE ONLY public.webhooks
    ADD CONSTRAINT webhooks_project_id_projects_id_fk FOREIGN KEY (project_id) REFERENCES public.projects(id);
ALTER TABLE graphile_worker._private_job_queues ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_jobs ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_known_crontabs ENABLE ROW LEVEL SECURITY;
ALTER TABLE graphile_worker._private_tasks ENABLE ROW LEVEL SECURITY;
