import Relay from 'relay-runtime';

export function connect(socket) {
  const send = ({ text }, variables) =>
    Relay.Observable.create((sink) => socket.subscribe({ query: text, variables }, sink));
  // An Actor and the Viewer have the id of their ApiKey, and Relay would make one record of them.
  const getDataID = ({ id }, type) => (['Actor', 'Viewer'].includes(type) ? undefined : id);
  return new Relay.Environment({ network: Relay.Network.create(send, send), getDataID });
}
