import { isAsyncIterable } from 'graphql-yoga';
import { Rejection } from '../errors.ts';
import { isRefusal, type Plugin } from '../exchange.ts';

/** Ends an operation that has one result. The errors of a refusal get their codes here, and lose what they quote. */
export function useErrors(): Plugin {
  return {
    onExecutionResult({ result, setResult, context: { exchange } }) {
      if (!result || isAsyncIterable(result)) return;
      if (isRefusal(result)) setResult({ errors: exchange.refuse(new Rejection(result.errors)) });
      else exchange.end(result.errors);
    },
  };
}
