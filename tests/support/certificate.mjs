// A certificate for 127.0.0.1, from an authority made on the spot.
import { execFileSync } from "node:child_process";

export function certificate({ cwd, path, read }) {
  const make = (name, extra) => {
    const line = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} -keyout ${name}.key -out ${name}.pem${extra}`;
    execFileSync("openssl", line.split(" "), { cwd, stdio: "pipe" });
  };
  make("authority", "");
  make(
    "server",
    " -CA authority.pem -CAkey authority.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
  );
  return { tls: { key: read("server.key"), cert: read("server.pem") }, caFile: path("authority.pem") };
}
