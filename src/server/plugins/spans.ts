import { defaultTextMapGetter, ROOT_CONTEXT, SpanKind, SpanStatusCode } from '@opentelemetry/api';
import { setGlobalErrorHandler, W3CTraceContextPropagator } from '@opentelemetry/core';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { reasonOf } from '../../lib/errors.ts';
import type { Log } from '../../lib/log.ts';
import { codeOf } from '../errors.ts';
import type { Plugin } from '../exchange.ts';
import { describe } from './report.ts';

/** One span for each operation that has a good token. It tells what the log line does, and no text, value or message. */
export function startSpans(asJson: boolean, log: Log) {
  const warn = (error: unknown) => log.warn(`could not send traces: ${reasonOf(error)}`);
  setGlobalErrorHandler(warn);
  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': 'fairlead' }))
    .merge(detectResources({ detectors: [envDetector] }));
  const spanProcessors = [new BatchSpanProcessor(asJson ? new JsonExporter() : new ProtobufExporter())];
  const provider = new BasicTracerProvider({ resource, spanProcessors });
  const [tracer, propagator] = [provider.getTracer('fairlead'), new W3CTraceContextPropagator()];

  const plugin: Plugin = {
    onParams({ request: { headers }, context: { exchange } }) {
      const carrier = { traceparent: headers.get('traceparent'), tracestate: headers.get('tracestate') };
      const parent = propagator.extract(ROOT_CONTEXT, carrier, defaultTextMapGetter);
      const span = tracer.startSpan('GraphQL Operation', { kind: SpanKind.SERVER }, parent);
      exchange.onEnd((errors) => {
        const [{ type, name, caller }, { requestId, transport }] = [describe(exchange), exchange.client.trace];
        if (type) span.updateName(name ? `${type} ${name}` : type);
        span.setAttributes({
          'graphql.operation.type': type,
          'graphql.operation.name': name,
          'enduser.id': caller,
          'fairlead.request_id': requestId,
          'fairlead.transport': transport,
        });
        if (errors?.[0]) span.setAttribute('error.type', codeOf(errors[0])).setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      });
    },
  };
  return { plugin, stop: () => provider.shutdown().catch(warn) };
}
