-- One row. Appends lock this table, so that positions are committed in their order.
create table {schema}.log (
    version integer not null,
    id      uuid    not null default gen_random_uuid()
);
insert into {schema}.log (version) values (0);

create table {schema}.sessions (
    ordinal bigint generated always as identity primary key,
    id      text collate "C" not null unique,
    seq     bigint not null,
    hash    bytea  not null,
    -- Null for a session that no worker drives by itself: a child, a transcript, or one of the log's own streams.
    agent   text,
    -- When a worker should look at it. Each append makes that now, and only a worker that has seen the head puts it off.
    due     timestamptz
) with (fillfactor = 70);
create index sessions_due on {schema}.sessions (agent, due) where due is not null;

create table {schema}.runs (
    position bigint generated always as identity primary key,
    session  bigint not null,
    after    bigint not null,
    seq      bigint not null,
    hash     bytea  not null,
    body     bytea  not null,
    unique (session, seq)
);

create table {schema}.blobs (
    hash bytea primary key,
    body bytea not null
);

create table {schema}.leases (
    session text collate "C" primary key,
    token   text collate "C" not null,
    until   timestamptz not null
) with (fillfactor = 50);

create table {schema}.cache (
    name    text collate "C",
    session text collate "C",
    body    bytea not null,
    primary key (session, name)
) with (fillfactor = 70);

-- They are compressed already.
alter table {schema}.runs alter body set storage external;
alter table {schema}.blobs alter body set storage external;
alter table {schema}.cache alter body set storage external;

-- The sessions that may have something to do, and that nobody is driving.
create view {schema}.due as
select s.id, s.agent, s.seq, s.due from {schema}.sessions s
where s.due <= now() and not exists (select from {schema}.leases l where l.session = s.id and l.until > now());

-- Stores each run whose session has the head that it follows, and says which it has stored. The later runs of one append go with its first.
-- It is one statement, so that a client which freezes cannot keep the lock.
create function {schema}.append(
    ids text[], agents text[], is_first boolean[], afters bigint[], after_hashes bytea[], seqs bigint[], hashes bytea[], bodies bytea[],
    blob_runs integer[], blob_hashes bytea[], blob_bodies bytea[]
) returns boolean[] language plpgsql as $$
declare
    stored boolean[] := '{}';
    target bigint;
    r      record;
begin
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'on', true);
    end if;
    lock table {schema}.log in exclusive mode;
    for r in select * from unnest(ids, agents, is_first, afters, after_hashes, seqs, hashes, bodies)
        as u (id, agent, first, after, after_hash, seq, hash, body)
    loop
        if not r.first and target is null then
            null;
        elsif r.after = 0 then
            insert into {schema}.sessions (id, seq, hash, agent, due)
            values (r.id, r.seq, r.hash, nullif(r.agent, ''), case when r.agent <> '' then now() end)
            on conflict do nothing returning ordinal into target;
        else
            update {schema}.sessions set seq = r.seq, hash = r.hash, due = case when agent is not null then least(due, now()) end
            where id = r.id and seq = r.after and hash = r.after_hash returning ordinal into target;
        end if;
        if target is not null then
            insert into {schema}.runs (session, after, seq, hash, body) values (target, r.after, r.seq, r.hash, r.body);
        end if;
        stored := stored || (target is not null);
    end loop;
    if cardinality(blob_runs) > 0 then
        insert into {schema}.blobs select b.hash, b.body from unnest(blob_runs, blob_hashes, blob_bodies) as b (run, hash, body)
        where stored[b.run] on conflict do nothing;
    end if;
    perform pg_notify('{channel}', '');
    return stored;
end
$$;
