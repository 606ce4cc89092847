-- Each table that a query can read tells the replicas when a project's rows in it change, so that no writer can forget.
-- The payload is the table's name, a space, and the project's id. That is empty for a row whose parent has been deleted.
DO $$
DECLARE
	watched record;
BEGIN
	FOR watched IN SELECT * FROM (VALUES
		('projects', 'UPDATE OF name, created_at', 'changed.id'),
		('api_keys', 'UPDATE', 'changed.project_id'),
		('activity', 'UPDATE', 'changed.project_id'),
		('clusters', 'UPDATE', 'changed.project_id'),
		('credentials', 'UPDATE', 'changed.project_id'),
		('infras', 'UPDATE', 'changed.project_id'),
		('registries', 'UPDATE', 'changed.project_id'),
		('runs', 'UPDATE', 'changed.project_id'),
		('webhooks', 'UPDATE OF url, types, created_at', 'changed.project_id'),
		('deliveries', 'UPDATE', '(SELECT project_id FROM webhooks WHERE id = changed.webhook_id)'),
		('policies', 'UPDATE', '(SELECT project_id FROM clusters WHERE id = changed.cluster_id)'),
		('policy_registries', 'UPDATE', '(SELECT project_id FROM registries WHERE id = changed.registry_id)'),
		('policy_namespaces', 'UPDATE', '(SELECT project_id FROM clusters JOIN policies ON clusters.id = cluster_id WHERE policies.id = changed.policy_id)')
	) AS tables (name, updates, project) LOOP
		EXECUTE format($function$
			CREATE FUNCTION %I() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $body$
			DECLARE
				changed record;
			BEGIN
				IF TG_OP = 'DELETE' THEN changed := OLD; ELSE changed := NEW; END IF;
				PERFORM pg_notify('fairlead_tables', concat(TG_TABLE_NAME, ' ', %s));
				RETURN NULL;
			END $body$
		$function$, watched.name || '_notify', watched.project);
		EXECUTE format('CREATE TRIGGER notify AFTER INSERT OR DELETE OR %s ON %I FOR EACH ROW EXECUTE FUNCTION %I()',
			watched.updates, watched.name, watched.name || '_notify');
	END LOOP;
END $$;
