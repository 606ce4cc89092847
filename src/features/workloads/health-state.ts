/** Worst first. */
export const HEALTH_STATES = ['DEGRADED', 'UNKNOWN', 'PROGRESSING', 'SUSPENDED', 'HEALTHY'] as const;
export type HealthState = (typeof HEALTH_STATES)[number];

export interface Health {
  state: HealthState;
  message?: string;
}

export const HEALTHY: Health = { state: 'HEALTHY' };
export const progressing = (message?: string): Health => ({ state: 'PROGRESSING', message });
export const suspended = (message?: string): Health => ({ state: 'SUSPENDED', message });
export const degraded = (message?: string): Health => ({ state: 'DEGRADED', message });

/** The status describes an earlier spec, so nothing in it counts. */
export const UNOBSERVED = progressing('its controller has not yet seen the latest change');
