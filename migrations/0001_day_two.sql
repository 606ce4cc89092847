ALTER TABLE "infras" ADD COLUMN "untracked" text[] DEFAULT '{}' NOT NULL;--> statement-breakpoint
ALTER TABLE "run_lines" ADD COLUMN "namespace" text;--> statement-breakpoint
-- Lines about a cluster-wide object begin with its kind and name. They are no longer for keys with `namespaces`.
UPDATE "run_lines" SET "namespace" = CASE WHEN "change" ->> 'kind' = 'Namespace' THEN "change" ->> 'name' ELSE '' END
FROM "runs", jsonb_array_elements("runs"."details" -> 'changes') "change"
WHERE "runs"."id" = "run_lines"."run_id" AND "change" ->> 'isNamespaced' = 'false'
  AND starts_with("run_lines"."text", format('%s "%s"', "change" ->> 'kind', "change" ->> 'name'));
