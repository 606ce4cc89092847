CREATE TABLE "namespace_expiries" (
	"id" text PRIMARY KEY NOT NULL,
	"cluster_id" text NOT NULL,
	"name" text NOT NULL,
	"uid" text NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "grants" (
	"id" text PRIMARY KEY NOT NULL,
	"project_id" text NOT NULL,
	"provider_id" text NOT NULL,
	"user" text,
	"group" text,
	"claims" jsonb,
	"role" text NOT NULL,
	"clusters" text[],
	"namespaces" text[],
	"registries" text[],
	"actor_id" text NOT NULL,
	"actor_name" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "identity_providers" (
	"id" text PRIMARY KEY NOT NULL,
	"name" text NOT NULL,
	"issuer" text NOT NULL,
	"audiences" text[] NOT NULL,
	"username_claim" text NOT NULL,
	"groups_claim" text NOT NULL,
	"client_id" text,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "identity_providers_name_unique" UNIQUE("name"),
	CONSTRAINT "identity_providers_issuer_unique" UNIQUE("issuer")
);
--> statement-breakpoint
ALTER TABLE "api_keys" ADD COLUMN "mutations" text[];--> statement-breakpoint
ALTER TABLE "api_keys" ADD COLUMN "tenant_id" text;--> statement-breakpoint
ALTER TABLE "activity" ADD COLUMN "mentions" text[];--> statement-breakpoint
ALTER TABLE "clusters" ADD COLUMN "authorization" text DEFAULT 'GATEWAY' NOT NULL;--> statement-breakpoint
ALTER TABLE "runs" ADD COLUMN "mentions" text[];--> statement-breakpoint
ALTER TABLE "namespace_expiries" ADD CONSTRAINT "namespace_expiries_cluster_id_clusters_id_fk" FOREIGN KEY ("cluster_id") REFERENCES "public"."clusters"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "grants" ADD CONSTRAINT "grants_project_id_projects_id_fk" FOREIGN KEY ("project_id") REFERENCES "public"."projects"("id") ON DELETE no action ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "grants" ADD CONSTRAINT "grants_provider_id_identity_providers_id_fk" FOREIGN KEY ("provider_id") REFERENCES "public"."identity_providers"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "grants_project_id_index" ON "grants" USING btree ("project_id");--> statement-breakpoint
-- As in 0002_table_changes.sql, for any table that has a `project_id` or belongs to no project.
CREATE FUNCTION notify_table_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	PERFORM pg_notify('fairlead_tables', concat(TG_TABLE_NAME, ' ', coalesce(to_jsonb(NEW), to_jsonb(OLD)) ->> 'project_id'));
	RETURN NULL;
END $$;--> statement-breakpoint
CREATE TRIGGER notify AFTER INSERT OR UPDATE OR DELETE ON grants FOR EACH ROW EXECUTE FUNCTION notify_table_change();--> statement-breakpoint
CREATE TRIGGER notify AFTER INSERT OR UPDATE OR DELETE ON identity_providers FOR EACH ROW EXECUTE FUNCTION notify_table_change();
