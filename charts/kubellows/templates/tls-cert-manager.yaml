{{- if eq .Values.tls.source "cert-manager" }}
{{- $name := include "kubellows.fullname" . }}
{{- $duration := printf "%dh" (mul .Values.tls.validDays 24) }}
{{- $issuer := .Values.tls.issuerRef | default (dict "kind" "Issuer" "name" (printf "%s-ca" $name)) }}
{{- if not .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kubellows.metadata" (list . "-self-signed") | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kubellows.metadata" (list . "-ca") | nindent 2 }}
spec:
  isCA: true
  commonName: kubellows CA
  secretName: {{ $name }}-ca
  duration: {{ $duration }}
  privateKey:
    # With a new key, a renewed CA would not vouch for the certificates in use.
    rotationPolicy: Never
  issuerRef:
    kind: Issuer
    name: {{ $name }}-self-signed
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "kubellows.metadata" (list . "-ca") | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}-ca
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kubellows.metadata" (list . "-server") | nindent 2 }}
spec:
  commonName: kubellows
  dnsNames:
    {{- include "kubellows.serverNames" . | fromJsonArray | toYaml | nindent 4 }}
  ipAddresses: [127.0.0.1]
  usages: [digital signature, key encipherment, server auth]
  secretName: {{ $name }}-server-tls
  duration: {{ $duration }}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kubellows.metadata" (list . "-client" .Values.autoscaler.namespace) | nindent 2 }}
spec:
  commonName: {{ quote .Values.autoscaler.clientName }}
  usages: [digital signature, key encipherment, client auth]
  secretName: {{ $name }}-client-tls
  duration: {{ $duration }}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "kubellows.metadata" (list . "-reader") | nindent 2 }}
spec:
  commonName: {{ include "kubellows.readerName" . }}
  usages: [digital signature, key encipherment, client auth]
  secretName: {{ $name }}-reader-tls
  duration: {{ $duration }}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
