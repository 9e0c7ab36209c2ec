// `pingate run` loads this into Node before the program. Node itself honours the proxy variables only in
// recent versions, and then only in its global agents. The syntax is that of Node 12.
'use strict';
const http = require('http');
const https = require('https');
const net = require('net');
const tls = require('tls');

const bare = (host) => host.replace(/^\[|\]$/g, '').toLowerCase();
const authority = (host, port) => (net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`);

function install(proxy) {
  const gateway = { host: bare(proxy.hostname), port: Number(proxy.port || 80) };
  const userInfo = Buffer.from(unescape(`${proxy.username}:${proxy.password}`), 'latin1');
  const login = proxy.username ? { 'proxy-authorization': `Basic ${userInfo.toString('base64')}` } : {};
  const exemptions = (process.env.no_proxy || '').split(',').filter(Boolean).map(bare);

  function isDirect(host, port) {
    if (host === gateway.host && Number(port) === gateway.port) return true;
    return exemptions.some((written) => {
      const name = written.replace(/^[*.]+/, '');
      return written === '*' || [host, `${host}:${port}`].some((it) => `.${it}`.endsWith(`.${name}`));
    });
  }

  function tunnel(host, port, done) {
    const path = authority(host, port);
    const headers = { host: path, ...login };
    http.request({ ...gateway, method: 'CONNECT', path, headers, agent: false })
      .once('connect', (answer, socket) => {
        if (answer.statusCode === 200) return done(null, socket);
        socket.destroy();
        const error = new Error(`the gateway refused ${path}: ${answer.statusCode} ${answer.statusMessage}`);
        done(Object.assign(error, { code: 'ERR_PROXY_TUNNEL', statusCode: answer.statusCode }));
      })
      .once('error', done)
      .end();
  }

  const isLeftAlone = (agent, options) =>
    agent.options.proxyEnv || options.socketPath || options.socket ||
    isDirect(bare(options.host || 'localhost'), options.port);

  const createConnection = https.Agent.prototype.createConnection;
  https.Agent.prototype.createConnection = function (options, done) {
    if (typeof done !== 'function' || isLeftAlone(this, options)) {
      return createConnection.apply(this, arguments);
    }
    tunnel(bare(options.host || 'localhost'), options.port, (error, socket) => {
      let secured;
      try {
        if (error) throw error;
        secured = createConnection.call(this, { ...options, socket });
      } catch (failure) {
        if (socket) socket.destroy();
        return done(failure);
      }
      done(null, secured);
    });
  };

  const addRequest = http.Agent.prototype.addRequest;
  http.Agent.prototype.addRequest = function (request, options) {
    if (this.protocol !== 'http:' || !request.path.startsWith('/') || isLeftAlone(this, options)) {
      return addRequest.apply(this, arguments);
    }
    const path = request.path;
    request.path = `http://${authority(bare(options.host || 'localhost'), options.port)}${path}`;
    const fields = Object.entries(login);
    if (request._header) {
      // With `Expect`, or fields given as a list, the head has been written already.
      const added = fields.map(([name, value]) => `\r\n${name}: ${value}`).join('');
      const head = request._header.replace(` ${path} HTTP/1.1`, () => ` ${request.path} HTTP/1.1${added}`);
      request._header = head;
    } else {
      for (const [name, value] of fields) request.setHeader(name, value);
    }
    return addRequest.call(this, request, { ...options, ...gateway, hostname: gateway.host });
  };

  // fetch has its own HTTP client, which is loaded by the first use of one of its classes.
  if (typeof Response === 'undefined') return;
  const slot = Symbol.for('undici.globalDispatcher.1');
  const direct = globalThis[slot];
  if (!direct || direct.constructor.name !== 'Agent') return;
  const tunnelled = new direct.constructor({
    connect({ hostname, port }, done) {
      const host = bare(hostname);
      tunnel(host, port || 443, (error, socket) => {
        if (error) return done(error);
        const secured = tls.connect({ socket, host, servername: net.isIP(host) ? undefined : host });
        secured.once('error', done).once('secureConnect', () => done(null, secured.off('error', done)));
      });
    },
  });
  const dispatch = direct.dispatch.bind(direct);
  direct.dispatch = (options, handler) => {
    const url = new URL(options.origin);
    const isSecure = url.protocol === 'https:';
    if (isDirect(bare(url.hostname), url.port || (isSecure ? 443 : 80))) return dispatch(options, handler);
    if (isSecure) return tunnelled.dispatch(options, handler);
    const added = { host: url.host, ...login };
    const headers = Array.isArray(options.headers)
      ? [...options.headers, ...Object.entries(added).flat()]
      : { ...options.headers, ...added };
    return dispatch({ ...options, origin: proxy.origin, path: url.origin + options.path, headers }, handler);
  };
}

if (/^http:\/\//.test(process.env.https_proxy || '')) install(new URL(process.env.https_proxy));
